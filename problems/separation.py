"""Separation: the boundary, as it appears in logistic regression.

Every patient on the new drug recovered. The likelihood then rises for ever with that drug's weight,
and an optimiser reports wherever it happened to stop. The right answer is +inf for that weight, and
for the others the values that the remaining patients give.
"""

import pandas as pd

import maxent_cvx as mx

patients = pd.DataFrame(
    {
        "age": [34, 41, 47, 52, 58, 63, 69, 75, 38, 55, 66, 72],
        "new drug": [0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1],
        "recovered": [1, 1, 0, 1, 1, 0, 1, 0, 1, 1, 1, 1],
    }
)
X, y = patients[["age", "new drug"]], patients["recovered"]

solution = mx.ConditionalProblem.linear(X, y).solve()
print(solution, end="\n\n")

# Predictions come from the limit of the models, so they are never NaN.
new = pd.DataFrame({"age": [80, 80], "new drug": [0, 1]}, index=["old drug", "new drug"])
print(solution.predict_proba(new).round(4), end="\n\n")

# Four patients hardly prove a certain cure. A penalty softens the targets and keeps weights finite.
print(mx.ConditionalProblem.linear(X, y, l2=0.01).solve())
