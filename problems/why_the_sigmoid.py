"""Logistic regression, derived: nobody chooses the sigmoid.

Ask only that the model pass as many students as did pass, and that those it passes have studied as
many hours in all. The features are f_1 = [y = 1] and f_2 = x·[y = 1]. Both are zero where y = 0, so
the closed form is

    P(1|x) = exp(w_1 + w_2·x) / (exp(0) + exp(w_1 + w_2·x)) = sigmoid(w_1 + w_2·x)

and the dual function is the mean log-likelihood.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import maxent_cvx as mx

rng = np.random.default_rng(0)
hours = rng.uniform(0, 6, 60).round(1)
passed = (hours + rng.normal(0, 1.5, 60) > 3).astype(int)

features = {"passes": lambda x, y: y == 1, "hours of those who pass": lambda x, y: x * (y == 1)}
solution = mx.ConditionalProblem(hours, passed, features).solve("clarabel")
print(solution, end="\n\n")

# The conic solver had 120 free probabilities and the entropy to maximise. It was told of no
# sigmoid, yet its probabilities lie on the one that its own dual variables describe.
intercept, slope = solution.conic.weights
off = abs(solution.conic.probabilities[1] - expit(intercept + slope * hours)).max()
print(f"largest distance from the sigmoid   {off:.0e}")


# The usual way round: assume the sigmoid, and maximise the likelihood.
def loss(w):
    return -log_expit((2 * passed - 1) * (w[0] + w[1] * hours)).mean()


fit = minimize(loss, [0, 0], tol=1e-9)
print("weights, by maximum entropy        ", solution.weights.to_numpy().round(4))
print("weights, by maximum likelihood     ", fit.x.round(4))
print(f"greatest entropy                    {solution.entropy:.6f}")
print(f"least mean log loss                 {fit.fun:.6f}")
