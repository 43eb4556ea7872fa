"""Maximum-entropy models: declare the constraints, solve the primal or the dual, verify both."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.errors import InfeasibleError, SolveError
from .modeling.conditional import ConditionalProblem
from .modeling.expressions import E, P
from .modeling.interval import Interval
from .modeling.problem import Problem
from .modeling.solution import Solution
from .modeling.verification import Report
from .reweighting import Fit, balance, reweight

if TYPE_CHECKING:
    from . import plot as plot
    from .classifier import MaxEntClassifier as MaxEntClassifier

__all__ = [
    "ConditionalProblem",
    "E",
    "Fit",
    "InfeasibleError",
    "Interval",
    "P",
    "Problem",
    "Report",
    "Solution",
    "SolveError",
    "balance",
    "reweight",
]


def __getattr__(name: str) -> Any:
    """What needs an optional extra is imported on first use."""
    if name == "MaxEntClassifier":
        return import_module(".classifier", __name__).MaxEntClassifier
    if name == "plot":
        return import_module(".plot", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
