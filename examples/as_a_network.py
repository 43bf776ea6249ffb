"""A sigmoid-kernel model is a network with one hidden layer, which has a unit for each support vector."""

import numpy as np
from drawing import panels, rings, save, titled

from fastsvm import SVC, plot

X, y = rings()
model, axes = SVC(kernel="sigmoid", gamma=0.5, coef0=-1, C=10).fit(X, y), panels(2, 4.2)
hidden = np.tanh(X @ (model.gamma * model.support_vectors_).T + model.coef0)
network = hidden @ model.dual_coef_[0] + model.intercept_[0]
apart = np.abs(network - model.decision_function(X)).max()

titled(plot.decision_boundary(model, X, y, ax=axes[0]), f"{hidden.shape[1]} support vectors, or hidden units")
axes[1].scatter(model.decision_function(X), network, c=np.where(y > 0, "C1", "C0"), s=14)
axes[1].set(xlabel="decision_function", ylabel="the network's output", title=f"largest difference {apart:.0e}")
assert apart < 1e-10
save(axes, "as_a_network")
