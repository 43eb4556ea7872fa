"""Densities from moments: the least committed curve that has the moments you know.

On an interval the answer is still p(x) ∝ exp(w·f(x)), so each choice of features picks out a
family: the mean and variance give the normal, and four moments can give two humps.
"""

import numpy as np
from scipy import stats

import maxent_cvx as mx
from maxent_cvx import E, P

line = mx.Interval(-np.inf, np.inf)
known = {"mean": E(lambda x: x) == 0, "square": E(lambda x: x**2) == 1}

# A mean and a variance, and nothing else: the normal, whose exponent is −x²/2.
normal = mx.Problem(line, known).solve()
print(normal)
x = np.linspace(-4, 4, 81)
print(
    f"\nGreatest difference from the normal: {abs(normal.pdf(x) - stats.norm.pdf(x)).max():.0e}\n"
)

# A fourth moment well below the normal's 3 pushes the mass out to two humps.
humps = mx.Problem(line, {**known, "fourth": E(lambda x: x**4) == 1.5}).solve()
print(humps)
print(f"\nDensity at 0 and at 1: {humps.pdf(0):.3f}, {humps.pdf(1):.3f}")
print(f"P(x > 1.5) = {humps.expect(P(lambda x: x > 1.5)):.4f}")
print("Five draws:", humps.sample(5, rng=0).round(2), end="\n\n")
print(humps.verify(), end="\n\n")

# Not every set of moments has a maximiser. A third moment can be met by a speck of mass far out,
# at almost no cost in entropy, and there is no farthest place to put it.
try:
    mx.Problem(line, {**known, "third": E(lambda x: x**3) == 0.5}).solve()
except mx.SolveError as error:
    print(error, end="\n\n")

# And some belong to no distribution: E(x⁴) is at least E(x²)².
try:
    mx.Problem(line, {**known, "fourth": E(lambda x: x**4) == 0.5}).solve()
except mx.InfeasibleError as error:
    print(error)
