"""One model for three targets, and one for three labels."""

import numpy as np
from data import letters

from fastsvm import SVC, SVR

X, y = letters()
train, test = slice(5000), slice(15000, None)
model = SVR(C=5).fit(X[train, 3:], X[train, :3])
print(f"a letter's place and width, from its other features: R2 = {model.score(X[test, 3:], X[test, :3]):.2f}")

traits = np.column_stack([np.isin(y, list(group)) for group in ("AEIOU", "ABDOPQR", "AHIMOTUVWXY")])
model = SVC(C=10, gamma=0.05).fit(X[train], traits[train])
print(f"is it a vowel, has it a hole, is it symmetric: all three right for {model.score(X[test], traits[test]):.1%}")
