"""Entropic optimal transport: move one histogram onto another at least cost, less ε·entropy.

The plan is the distribution on pairs (source, destination) with both margins given that is nearest
to the prior exp(−cost / ε). Its closed form is the one that Sinkhorn's algorithm iterates towards,
and ε times the weights are the dual potentials. Giving the prior by its logarithm lets ε be small.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import wasserstein_distance

import maxent_cvx as mx
from maxent_cvx import E

count = 40
places = np.linspace(0, 1, count)
supply = np.exp(-(((places - 0.3) / 0.2) ** 2))
demand = np.exp(-(((places - 0.2) / 0.1) ** 2)) + np.exp(-(((places - 0.7) / 0.2) ** 2))
supply, demand = supply / supply.sum(), demand / demand.sum()

pairs = pd.MultiIndex.from_product([places, places], names=["from", "to"]).to_frame(index=False)
cost = (pairs["from"] - pairs["to"]).abs()

# One indicator for each source and each destination. Either set sums to one, so the weights are
# fixed only up to a constant, as potentials are; `solution.redundant` says so.
each, every = sparse.eye_array(count), np.ones((count, 1))
margins = {
    "from": E(sparse.kron(each, every)) == supply,
    "to": E(sparse.kron(every, each)) == demand,
}

print(f"{'ε':>8}  {'cost':>8}  {'entropy':>8}")
for epsilon in (1, 0.1, 0.01, 0.0005):
    solution = mx.Problem(pairs, margins, log_prior=-cost / epsilon).solve("newton")
    print(f"{epsilon:8g}  {solution.expect(cost):8.5f}  {solution.entropy:8.4f}")
print(f"{'exact':>8}  {wasserstein_distance(places, places, supply, demand):8.5f}")
