"""Could sixty penguins' species be told apart as well by chance? It needs scikit-learn."""

from data import penguins, standardised
from sklearn.model_selection import LeaveOneOut

from fastsvm import SVC
from fastsvm.model_selection import cross_val_score, permutation_test_score

X, y = penguins()
X = standardised(X)
print(f"leave-one-out accuracy: {cross_val_score(SVC(), X, y, cv=LeaveOneOut()).mean():.1%}")
score, shuffled, p = permutation_test_score(SVC(), X[:300:5], y[:300:5], n_permutations=199, cv=3)
print(f"accuracy {score:.1%}, against {shuffled.mean():.1%} with shuffled labels: p = {p:.3f}")
