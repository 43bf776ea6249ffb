"""Learn what an Adelie penguin is like, and flag the others."""

import numpy as np
from data import penguins, standardised

from fastsvm import SVDD, OneClassSVM

X, species = penguins()
X, is_known = standardised(X), species == "Adelie"
# The known birds surround the origin, so no hyperplane cuts them off from it, but a sphere holds them.
for kind in (SVDD, OneClassSVM):
    model = kind(kernel="linear", nu=0.05).fit(X[is_known] - X[is_known].mean(axis=0))
    is_flagged = model.predict(X - X[is_known].mean(axis=0)) < 0
    own, others = np.mean(is_flagged[is_known]), np.mean(is_flagged[~is_known])
    print(f"{kind.__name__} flags {own:.0%} of them, and {others:.0%} of the others")
