"""The conic route with the user's own cvxpy constraints on P (``subject_to``)."""

from .solve import solve_raw

__all__ = ["solve_raw"]
