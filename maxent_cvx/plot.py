"""Pictures of problems and solutions. They need matplotlib, which is the ``plot`` extra.

Each function takes ``ax=None`` and returns the Axes. A plot that does not suit the problem raises
``ValueError`` and says why.
"""

from .explain.figures import balance, convergence, distribution, dual, sensitivity, simplex, weights

__all__ = ["balance", "convergence", "distribution", "dual", "sensitivity", "simplex", "weights"]
