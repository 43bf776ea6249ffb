"""The models whose files and pickles of format 1 are in tests/fixtures/format1. They stand for users' own."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastsvm
from tests.problems import outputs

FIXTURES = Path(__file__).with_name("fixtures")
X = np.sin(np.arange(72.0) ** 2).reshape(24, 3).round(3)
FRAME = pd.DataFrame(X, columns=["length", "width", "mass"])
LABELS = np.array(["elm", "fir", "oak"])[X.argmax(axis=1)]
TARGETS = X[:, 0] - X[:, 1] ** 2

# The name of the file: the estimator, its parameters, its rows and its targets.
CASES = {
    "svc": ("SVC", {"probability": True, "random_state": 0, "class_weight": {"elm": 2}}, FRAME, LABELS),
    "nu_svc": ("NuSVC", {"kernel": "poly", "coef0": 1, "nu": 0.3}, X, TARGETS > -0.5),
    "svr": ("SVR", {"kernel": "linear"}, sparse.csr_array(X), TARGETS),
    "nu_svr": ("NuSVR", {"kernel": "precomputed"}, np.square(X @ X.T), TARGETS),
    "one_class_svm": ("OneClassSVM", {"kernel": "sigmoid", "nu": 0.3}, X + 1, TARGETS),
    "linear_svc": ("LinearSVC", {"probability": True, "random_state": 0}, FRAME, LABELS),
    "linear_svr": ("LinearSVR", {"fit_intercept": False}, X, TARGETS),
    "sgd_classifier": ("SGDClassifier", {"loss": "log_loss", "penalty": "l1", "random_state": 0}, X, LABELS),
    "sgd_regressor": ("SGDRegressor", {"average": True, "random_state": 0}, X, TARGETS),
    "sgd_one_class_svm": ("SGDOneClassSVM", {"nu": 0.3, "average": True, "random_state": 0}, X + 1, TARGETS),
    "kernel_sgd_classifier": ("KernelSGDClassifier", {"budget": 20, "random_state": 0}, X, LABELS),
    "nystroem_svc": ("NystroemSVC", {"n_components": 8, "probability": True, "random_state": 0}, FRAME, LABELS),
    "nystroem_svr": ("NystroemSVR", {"n_components": 8, "kernel": "poly"}, sparse.csr_array(X), TARGETS),
    "svc_cv": ("SVCCV", {"Cs": [1, 10], "gammas": 2, "cv": 2, "probability": True, "random_state": 0}, FRAME, LABELS),
    "svr_cv": ("SVRCV", {"Cs": 2, "gammas": 1, "epsilons": 2, "cv": 2, "halving": True}, X, TARGETS),
}


def as_released(kind, params):
    """An unfitted estimator with those parameters, and with the defaults that the stored ones had."""
    model = getattr(fastsvm, kind)(**params)
    return model.set_params(cache_size=1024) if getattr(model, "cache_size", None) == "auto" else model


def answers(model, rows):
    methods = [lambda rows: outputs(model, rows), *([model.predict_proba] if hasattr(model, "predict_proba") else [])]
    return np.column_stack([method(rows) for method in methods])
