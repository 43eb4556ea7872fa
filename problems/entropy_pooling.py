"""Entropy pooling: reweight market scenarios to agree with an analyst's views, and no further.

The scenarios stay as they are. Only their probabilities move, as little as relative entropy allows,
so whatever the views do not touch (the fat tails, say) is kept. The returns here are simulated.
"""

import numpy as np
import pandas as pd

import maxent_cvx as mx
from maxent_cvx import E, P

rng = np.random.default_rng(0)
count, volatility = 20_000, np.array([0.15, 0.05, 0.12])
correlation = [[1, -0.2, 0.1], [-0.2, 1, 0.2], [0.1, 0.2, 1]]
shocks = rng.multivariate_normal(np.zeros(3), correlation, count)
shocks *= np.sqrt(6 / rng.chisquare(8, (count, 1)))  # Student's t, with a variance of one
returns = pd.DataFrame(
    [0.06, 0.02, 0.03] + volatility * shocks, columns=["stocks", "bonds", "gold"]
)
crash = returns["stocks"] < -0.2

views = {
    "stock mean": E("stocks") == 0.04,
    # A variance is linear in the probabilities once its mean is fixed.
    "stock variance": E((returns["stocks"] - 0.04) ** 2) >= 0.18**2,
    "bonds beat gold": E("bonds") >= E("gold"),
    "5% quantile of bonds": P(returns["bonds"] <= -0.07) == 0.05,
    "gold in a crash": E("gold", given=crash) == 0.05,
    "bond mean, roughly": E("bonds").near(0.03, sd=0.02),
}
solution = mx.Problem(returns, views).solve()
print(solution, end="\n\n")

# exp(entropy) counts the scenarios that still matter. Few would mean that the views strain them.
print(f"effective scenarios: {np.exp(solution.entropy):,.0f} of {count:,}", end="\n\n")

portfolio = returns @ [0.6, 0.3, 0.1]
questions = {
    "mean return": E(portfolio),
    "chance of losing a tenth": P(portfolio < -0.1),
    "mean return in a crash": E(portfolio, given=crash),
}
answers = {"before": mx.Problem(returns).solve(), "after": solution}
table = {when: {q: s.expect(g) for q, g in questions.items()} for when, s in answers.items()}
print(pd.DataFrame(table).round(4))
