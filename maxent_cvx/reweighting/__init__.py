"""Weights for the rows of a frame: raking and calibration, and entropy balancing."""

from .balancing import balance
from .fit import Fit
from .raking import reweight

__all__ = ["Fit", "balance", "reweight"]
