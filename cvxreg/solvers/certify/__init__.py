"""How far a model can be from the optimum, by weak duality. Only under conditions is a solver's bound trusted."""
