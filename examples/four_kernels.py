"""The four kernels on one data set, each with the smallest eigenvalue of its matrix."""

from drawing import panels, rings, save, titled

from fastsvm import SVC, plot
from fastsvm.kernels import check_mercer

X, y = rings()
kernels = {"linear": {}, "poly": {"coef0": 1}, "rbf": {}, "sigmoid": {"gamma": 0.5, "coef0": -1}}
axes = panels(4, 2.9, 3.1)
for ax, (name, params) in zip(axes, kernels.items(), strict=True):
    check, model = check_mercer(name, X, **params), SVC(kernel=name, **params).fit(X, y)
    verdict = "passes Mercer's check" if check else f"fails: an eigenvalue is {check.smallest_eigenvalue:.0f}"
    titled(plot.decision_boundary(model, X, y, ax=ax), f"{name}\n{verdict}")
    assert bool(check) == (name != "sigmoid")
save(axes, "four_kernels")
