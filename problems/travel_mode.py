"""Air, train, bus or car? A conditional logit on 210 Australian intercity trips.

The data is Greene and Hensher's, and comes with statsmodels: pip install statsmodels. Here the
features belong to the alternatives: each traveller faces a cost and a wait for each mode.
"""

import numpy as np
import pandas as pd
from statsmodels.datasets import modechoice

import maxent_cvx as mx

modes = ["air", "train", "bus", "car"]
trips = modechoice.load_pandas().data  # four rows a traveller, in the order of `modes`
table = pd.DataFrame(
    {
        "air": trips["mode"] == 1,
        "train": trips["mode"] == 2,
        "bus": trips["mode"] == 3,
        "cost": trips["gc"],
        "wait": trips["ttme"],
        "income, by air": trips["hinc"] * (trips["mode"] == 1),
    }
)
features = table.to_numpy(float).reshape(-1, len(modes), table.shape[1])
chosen = trips["choice"].to_numpy().reshape(-1, len(modes)).argmax(axis=1)

solution = mx.ConditionalProblem.choice(features, chosen, names=table.columns).solve()
print(solution, end="\n\n")

# With a constant for each mode, the model's shares are the observed ones. What if the bus stopped?
without_bus = np.tile([True, True, False, True], (len(features), 1))
shares = {
    "today": solution.probabilities.mean(),
    "with no bus": solution.predict_proba(features, available=without_bus).mean(),
}
print(pd.DataFrame(shares).set_axis(modes).round(3))
