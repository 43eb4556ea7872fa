"""Two dice: one of which nothing is known, and one that shows a three or a six half of the time.

Of all the distributions that fit what is known, take the one of greatest entropy: it assumes
nothing else.
"""

import maxent_cvx as mx
from maxent_cvx import P

# With no constraints, the answer is the fair die.
fair = mx.Problem(range(1, 7))
print(fair.solve(), end="\n\n")

# One fact. The mass is shared evenly within {3, 6}, and evenly among the rest.
loaded = mx.Problem(range(1, 7), {"three or six": P({3, 6}) == 1 / 2})
solution = loaded.solve()
print(solution, end="\n\n")

# The weight is the constraint's dual variable. In the closed form P(k) ∝ exp(w·[k is 3 or 6]),
# w = log 2 makes a three twice as likely as a one. The checks, made apart from the solver,
# compare the solver's probabilities with that form.
print(solution.verify())
