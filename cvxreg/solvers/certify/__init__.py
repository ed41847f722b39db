"""How far a model can be from the optimum, by weak duality. Nothing here trusts a solver."""
