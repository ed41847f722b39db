"""From a `Task` to a certified `Fit`: prepare, solve, certify. `fit.py` is the way in."""
