"""The alternating direction method of multipliers, for problems too large to factorise at every step."""

from cvxreg.solvers.admm.iteration import solve_admm

__all__ = ["solve_admm"]
