"""From the task as the user gave it to a well-conditioned `Problem`, and back."""
