"""A conditional model P(y|x), from feature functions f(x, y).

A feature is any real function of a context and a label. The model must give each feature the mean
that it has in the data, and is otherwise as undecided as it can be. The result is
P(y|x) ∝ exp(Σ w_i·f_i(x, y)), with one weight for each feature.
"""

import pandas as pd

import maxent_cvx as mx

# The label mostly has the sign of x, and more surely so far from zero.
xs = [-4, -3, -3, -2, -2, -1, -1, -1, 1, 1, 1, 2, 2, 3, 3, 4]
ys = [-1, -1, -1, -1, +1, -1, +1, +1, 1, -1, 1, 1, 1, 1, -1, 1]

features = {
    "same sign": lambda x, y: x * y > 0,
    "same sign, far out": lambda x, y: x * y > 2,
    "positive": lambda x, y: y > 0,
}
problem = mx.ConditionalProblem(xs, ys, features)
print(problem, end="\n\n")

solution = problem.solve()
print(solution, end="\n\n")

# The features are functions, so the model also covers contexts that the data lacks.
contexts = pd.Series([-10, -0.5, 0.5, 10], index=["x = -10", "x = -0.5", "x = 0.5", "x = 10"])
print(solution.predict_proba(contexts).round(4))
