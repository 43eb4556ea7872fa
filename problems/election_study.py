"""Party identification in the 1996 American National Election Study: a multinomial logit.

There are 944 respondents and seven labels, from strong Democrat (0) to strong Republican (6). Each
column of X, for each label, is one feature whose mean the model must match. The data comes with
statsmodels: pip install statsmodels.
"""

from statsmodels.datasets import anes96

import maxent_cvx as mx

survey = anes96.load_pandas().data
X = survey[["logpopul", "selfLR", "age", "educ", "income"]]
solution = mx.ConditionalProblem.linear(X, survey["PID"].astype(int)).solve()
print(solution, end="\n\n")

# Label 0 is the reference, so a weight is a change in the log odds against strong Democrat.
print(solution.weights.unstack()[["intercept", *X]].round(4), end="\n\n")

# The median respondent, placed at each end of the left-right scale and in its middle.
people = X.median().to_frame().T.loc[[0, 0, 0]].assign(selfLR=[1, 4, 7])
people.index = ["liberal", "moderate", "conservative"]
print(solution.predict_proba(people).round(3))
