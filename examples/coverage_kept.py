"""A band and a prediction set that hold nine new rows in ten, by MAPIE's conformal prediction.

A model's own band is fitted to its training rows, so it holds fewer of any others. MAPIE measures the shortfall on
rows that were kept back, and widens the band by that. It needs `pip install mapie`.
"""

import logging

import numpy as np
from data import letters, standardised
from mapie.classification import SplitConformalClassifier
from mapie.regression import ConformalizedQuantileRegressor

from fastsvm import SVC, QuantileSVR

logging.disable(logging.INFO)  # MAPIE notes that quantiles which were fitted apart may cross

counts, names = letters()
X = standardised(counts)
train, kept_back, new = slice(0, 1000), slice(1000, 3000), slice(3000, 8000)

# The band is for a letter's first count, from its other fifteen.
others, target = X[:, 1:], X[:, 0]
low, high, median = (QuantileSVR(quantile=q, C=3).fit(others[train], target[train]) for q in (0.05, 0.95, 0.5))
is_inside = (low.predict(others[new]) <= target[new]) & (target[new] <= high.predict(others[new]))
print(f"QuantileSVR's own 90% band holds {is_inside.mean():.1%} of new rows.")

band = ConformalizedQuantileRegressor([low, high, median], confidence_level=0.9, prefit=True)
_, edges = band.conformalize(others[kept_back], target[kept_back]).predict_interval(others[new])
is_inside = (edges[:, 0, 0] <= target[new]) & (target[new] <= edges[:, 1, 0])
print(f"MAPIE's band holds {is_inside.mean():.1%}.")

model = SVC(C=10, probability=True, random_state=0).fit(X[train], names[train])
sets = SplitConformalClassifier(model, confidence_level=0.9, prefit=True).conformalize(X[kept_back], names[kept_back])
predicted, is_member = sets.predict_set(X[new])
has_truth = is_member[np.arange(len(predicted)), np.searchsorted(model.classes_, names[new]), 0]
print(f"The likeliest letter is right for {np.mean(predicted == names[new]):.1%}.")
print(f"MAPIE's sets hold {has_truth.mean():.1%}, with {is_member.sum(axis=1).mean():.1f} letters each.")
