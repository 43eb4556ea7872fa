"""A target on the edge of what is possible: an answer exists, but finite weights do not.

If a die shows three or six half of the time, its mean is at most 5.5, and only half on five and
half on six reaches that. But exp(w·f) is never zero, so the weights grow without bound on the way.
"""

import maxent_cvx as mx
from maxent_cvx import E, P

die = mx.Problem(range(1, 7), {"three or six": P({3, 6}) == 1 / 2, "mean": E(lambda k: k) == 5.5})

for mean in (5, 5.4, 5.49, 5.499, 5.4999):
    near = die.with_targets({"mean": mean}).solve()
    print(f"mean {mean:<7} {near.status}, weight {near.weights['mean']:.3f}")

# At the edge itself the verdict changes, and the probabilities are the exact limit.
solution = die.solve()
print("", solution, sep="\n", end="\n\n")
print("forced to zero:", solution.zeros)
