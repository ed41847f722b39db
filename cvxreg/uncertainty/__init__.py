"""What the attacker may do to a row."""
