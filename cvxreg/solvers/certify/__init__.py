"""How far a model can be from the optimum, by weak duality. Where we have no dual, Clarabel's is trusted."""
