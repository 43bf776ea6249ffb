"""The perceptron stops at the first line that separates the classes. The SVM finds the widest street."""

import numpy as np
from drawing import clouds, panels, save, titled

from fastsvm import SVC, SGDClassifier, plot

X, y = clouds(40, 4.6, seed=3)
perceptron = SGDClassifier("perceptron", penalty=None, learning_rate="constant", random_state=1)
axes, clearances = panels(2, 4.2), []
for ax, name, model in zip(axes, ("perceptron", "SVM"), (perceptron, SVC(kernel="linear", C=np.inf)), strict=True):
    model.fit(X, y)
    clearances.append((y * model.decision_function(X)).min() / np.linalg.norm(model.coef_))
    titled(plot.decision_boundary(model, X, y, ax=ax), f"{name}: the nearest row is {clearances[-1]:.2f} away")

assert 0 < clearances[0] < clearances[1]
assert np.isclose(2 * clearances[1], model.margin_[0], rtol=1e-2)
save(axes, "widest_margin")
