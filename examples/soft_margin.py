"""A larger C buys less slack with a narrower margin."""

import numpy as np
from drawing import clouds, panels, save, titled

from fastsvm import SVC, plot

X, y = clouds(80, 2)
axes, models = panels(3), [SVC(kernel="linear", C=C).fit(X, y) for C in (0.01, 0.1, 100)]
for ax, model in zip(axes, models, strict=True):
    title = f"C = {model.C}\nmargin {model.margin_[0]:.1f}, total slack {model.slack(X, y).sum():.0f}"
    titled(plot.decision_boundary(model, X, y, ax=ax), title)

assert (np.diff([(model.margin_[0], model.slack(X, y).sum()) for model in models], axis=0) < 0).all()
save(axes, "soft_margin")
