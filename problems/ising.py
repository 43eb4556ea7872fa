"""The pairwise Ising model: the most random spins that have the observed means and correlations.

Its weights are the fields h and the couplings J in P(s) ∝ exp(Σ h_i·s_i + Σ J_ij·s_i·s_j). Spins
are drawn here from a known ring, and the fit finds which are neighbours, though all are correlated.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd

import maxent_cvx as mx
from maxent_cvx import E

count = 8
states = list(product((-1, 1), repeat=count))
spins = np.array(states)

features = {f"h{i}": E(spins[:, i]) for i in range(count)}
features |= {f"J{i}{j}": E(spins[:, i] * spins[:, j]) for i, j in combinations(range(count), 2)}

# With no constraints the answer is the prior, which makes a sampler of the true model.
energy = 0.2 * spins[:, 0] + 0.5 * (spins * np.roll(spins, 1, axis=1)).sum(axis=1)
samples = mx.Problem(states, log_prior=energy).solve().sample(20_000, rng=0)

# A bare feature takes its mean in the samples as its target.
solution = mx.Problem(states, features, samples=samples).solve()

table = pd.DataFrame(
    {
        "observed mean": solution.moments["achieved"],
        "weight": solution.weights,
        "standard error": solution.standard_errors,
    }
)
print("Weights more than four standard errors from zero (the truth: h0 = 0.2, neighbours 0.5)")
print(table[table["weight"].abs() > 4 * table["standard error"]].round(3), end="\n\n")
print("Spins 0 and 2 are correlated, but only through their neighbours")
print(table.loc[["J02"]].round(3))
