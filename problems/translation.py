"""How does a translator render the English "in" in French?

The opening example of Berger, Della Pietra and Della Pietra, "A Maximum Entropy Approach to Natural
Language Processing" (1996). One fact can be met by hand. Two overlapping facts need a solver.
"""

import maxent_cvx as mx
from maxent_cvx import P

phrases = ["dans", "en", "à", "au cours de", "pendant"]

# 3/10 is shared between two phrases and 7/10 among three: 3/20 and 7/30 each.
facts = {"dans or en": P({"dans", "en"}) == 3 / 10}
print(mx.Problem(phrases, facts).solve(), end="\n\n")

# "dans" is now in both events, so its probability carries both weights.
facts["dans or à"] = P({"dans", "à"}) == 1 / 2
print(mx.Problem(phrases, facts).solve())
