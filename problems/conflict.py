"""Facts that cannot all be true: which ones clash, the proof, and the nearest repair."""

import numpy as np

import maxent_cvx as mx
from maxent_cvx import E, P

faces = np.arange(1, 7)
die = mx.Problem(
    faces,
    {
        "few ones": P({1}) <= 0.2,
        "three or six": P({3, 6}) == 1 / 2,
        "some evens": P({2, 4, 6}) >= 0.1,
        "mean": E(faces) == 5.8,
    },
)

try:
    die.solve()
except mx.InfeasibleError as error:
    print(error, end="\n\n")

    # The certificate mixes the clashing features into one. The targets demand a higher mean of
    # that mixture than its value on any face, which no distribution can give.
    d = error.certificate
    mixture = d["three or six"] * np.isin(faces, [3, 6]) + d["mean"] * faces
    print(f"demanded {d['three or six'] / 2 + d['mean'] * 5.8:.3f}, at most {mixture.max():.3f}\n")

# The least change to the targets leaves them on the edge of what is possible.
print(die.nearest_feasible().solve())
