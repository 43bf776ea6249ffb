"""w is a weighted sum of the rows, and nearly every weight is zero."""

import numpy as np
from drawing import clouds, panels, save, titled

from fastsvm import SVC, plot

X, y = clouds(100, 3)
model, weights, axes = SVC(kernel="linear", tol=1e-8).fit(X, y), np.zeros(len(y)), panels(2, 4.2)
weights[model.support_] = model.dual_coef_[0]
titled(plot.decision_boundary(model, X, y, ax=axes[0]), f"{len(model.support_)} support vectors of {len(y)} rows")
axes[1].scatter(y * model.decision_function(X), np.abs(weights), c=np.where(y > 0, "C1", "C0"), s=14)
axes[1].set(xlabel="y f(x)", ylabel="alpha", title="alpha is zero beyond the margin")

assert np.allclose(weights @ X, model.coef_[0])
assert np.allclose(SVC(kernel="linear", tol=1e-8).fit(X[model.support_], y[model.support_]).coef_, model.coef_)
save(axes, "sparse_sum")
