"""A kernel is a dot product of features: three for the quadratic kernel in the plane, and a series for RBF."""

import math

import numpy as np
from drawing import panels, rings, save, titled

from fastsvm import SVC, plot
from fastsvm.kernels import kernel_matrix, polynomial_features

X, y = rings()
axes, lifted = panels(3), polynomial_features(X, 2)
implicit = SVC(kernel="poly", degree=2, gamma=1, tol=1e-8).fit(X, y)
explicit = SVC(kernel="linear", tol=1e-8).fit(lifted, y)
titled(plot.decision_boundary(implicit, X, y, ax=axes[0]), "the kernel (x.z)²")
axes[1].scatter(lifted[:, 0], lifted[:, 2], c=np.where(y > 0, "C1", "C0"), s=14)
axes[1].set(xlabel="x₁²", ylabel="x₂²", title="two of its three features")
assert np.allclose(implicit.decision_function(X), explicit.decision_function(lifted), atol=1e-5)

# exp(-|x - z|^2 / 2) = exp(-|x|^2 / 2) exp(-|z|^2 / 2) (1 + x.z + (x.z)^2 / 2! + ...)
envelope, K, errors = np.exp(-np.square(X).sum(axis=1, keepdims=True) / 2), kernel_matrix(X, gamma=0.5), []
features = envelope
for degree in range(1, 21):
    features = np.c_[features, envelope * polynomial_features(X, degree) / math.sqrt(math.factorial(degree))]
    errors.append(np.abs(features @ features.T - K).max())
axes[2].semilogy(range(1, 21), errors, marker=".")
axes[2].set(xlabel="highest degree kept", ylabel="largest error", title="RBF from its series", xticks=[1, 10, 20])
assert errors[-1] < 1e-8
save(axes, "feature_maps")
