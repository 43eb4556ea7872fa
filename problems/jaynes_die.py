"""Jaynes' die: many throws averaged 4.5, where a fair die gives 3.5. How likely is each face?

The answer is geometric, P(k) ∝ exp(w·k), and the weight w is the price of the mean: raising the
target by a small step lowers the greatest possible entropy by w times that step.
"""

import maxent_cvx as mx
from maxent_cvx import E

die = mx.Problem(range(1, 7), {"mean": E(lambda k: k) == 4.5})
solution = die.solve()
print(solution, end="\n\n")

step = 1e-4
above, below = (die.with_targets({"mean": 4.5 + move}).solve() for move in (step, -step))
print(f"weight                 {solution.weights['mean']: .6f}")
print(f"d(entropy) / d(mean)   {(above.entropy - below.entropy) / (2 * step): .6f}", end="\n\n")

# Half on four and half on five has the right mean too, but assumes more than is known.
print(die.verify([0, 0, 0, 1 / 2, 1 / 2, 0]))
