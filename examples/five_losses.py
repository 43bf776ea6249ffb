"""The count of errors, and four losses that stand in for it."""

import numpy as np
from drawing import panels, save

from fastsvm import losses, plot

axes, margins = panels(1, 7), np.linspace(-3, 3, 601)
plot.loss_curves(["zero_one", "square", "sigmoid_square", "logistic", "hinge"], ax=axes[0])

assert (losses.hinge(margins) >= losses.zero_one(margins)).all()
assert not losses.hinge(margins[margins >= 1]).any()
save(axes, "five_losses")
