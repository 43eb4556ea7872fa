"""Adaptive quadrature on an interval, for densities."""
