"""Jaynes' die with no face above 0.3: a constraint on the probabilities, in raw cvxpy.

`subject_to` takes any convex cvxpy constraints on p. The die is no longer geometric: the faces at
the cap are each held down by their dual value, and P(k) ∝ exp(w·k − dual_k).
"""

import cvxpy as cp
import numpy as np

import maxent_cvx as mx
from maxent_cvx import E

faces = np.arange(1, 7)
die = mx.Problem(faces, {"mean": E(faces) == 4.5})

solution = die.solve(subject_to=lambda p: {"cap": p <= 0.3})
closed_form = np.exp(solution.weights["mean"] * faces - solution.raw_duals["cap"])
table = solution.probabilities.to_frame().assign(
    uncapped=die.solve().probabilities,
    dual=solution.raw_duals["cap"],
    closed_form=closed_form / closed_form.sum(),
)
print(table.round(5), end="\n\n")
print(solution.verify(), end="\n\n")

# Variables of your own may take part, and hold their values afterwards.
low = cp.Variable()
die.solve(subject_to=lambda p: {"floor": p >= low, "at most five to one": p <= 5 * low})
print(f"With no face over five times as likely as another, the least has {low.value:.5f}.\n")

# The mean can reach 4.5 only if the cap is at least a quarter.
try:
    die.solve(subject_to=lambda p: {"cap": p <= 0.2, "harmless": cp.norm(p) <= 0.9})
except mx.InfeasibleError as error:
    print(error)
