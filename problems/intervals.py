"""What is known only within bounds: Boyd and Vandenberghe, "Convex Optimization", section 7.2.

The sign of each weight says which side of its interval binds: positive for the lower, negative for
the upper, and zero where the bound is slack and could be dropped.
"""

import numpy as np

import maxent_cvx as mx
from maxent_cvx import E, P

x = np.linspace(-1, 1, 100)
problem = mx.Problem(
    x,
    {
        "mean": E(x).between(-0.1, 0.1),
        "square": E(x**2).between(0.5, 0.6),
        "cubic": E(3 * x**3 - 2 * x).between(-0.3, -0.2),
        "negative": P(x < 0).between(0.3, 0.4),
    },
)
solution = problem.solve()
print(solution, end="\n\n")

# Maximum entropy picks one distribution. The constraints alone allow a range of answers.
for point in (-0.5, 0.0, 0.5):
    event = P(x <= point)
    low, high = problem.range_of(event)
    print(f"P(x ≤ {point:4}) = {solution.expect(event):.3f}; any of {low:.3f} to {high:.3f} fits")
