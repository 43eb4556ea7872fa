"""Survey raking: weight a sample so that it looks like its population.

Raking is the distribution over respondents that is nearest the design weights, in relative
entropy, among those with the population's margins. The population here is simulated, so the
estimate can be set beside the truth.
"""

import numpy as np
import pandas as pd

import maxent_cvx as mx

rng = np.random.default_rng(0)
size = 200_000
people = pd.DataFrame(
    {
        "region": rng.choice(["north", "south", "west"], size, p=[0.3, 0.5, 0.2]),
        "degree": rng.choice(["yes", "no"], size, p=[0.3, 0.7]),
        "age": rng.integers(18, 80, size),
    }
)
has_degree, is_north = people["degree"] == "yes", people["region"] == "north"
people["approves"] = rng.random(size) < 0.15 + 0.4 * has_degree + 0.004 * people["age"]

# The design samples the north twice as often, and records that in its weights. Graduates and
# older people also answer more often, which nobody records.
people["design weight"] = np.where(is_north, 0.5, 1.0)
answers = (0.5 + 0.5 * has_degree) * (0.5 + people["age"] / 160)
survey = people[rng.random(size) < 0.03 * answers / people["design weight"]]

# A census gives the margins, but not the answer to the question.
margins = {"region": people["region"].value_counts(), "degree": people["degree"].value_counts()}
means = {"age": people["age"].mean()}
fit = mx.reweight(survey, margins, means, base_weights="design weight")
print(fit, end="\n\n")

# Bounds keep any one respondent from counting for too much. The targets still hold exactly.
bounded = mx.reweight(survey, margins, means, base_weights="design weight", ratio_bounds=(0.5, 1.6))

print("Share who approve")
for name, weights in {
    "design weights": survey["design weight"],
    "raked": fit.row_weights,
    "raked within bounds": bounded.row_weights,
}.items():
    print(f"  {name:20} {np.average(survey['approves'], weights=weights):.3f}")
print(f"  {'the population':20} {people['approves'].mean():.3f}")
