"""The linear peers that lack scikit-learn's interface, each at its own default tolerance."""

from __future__ import annotations

import os
from typing import Any, Self

import numpy as np


class Adapter:
    """Gives a one-vs-rest fit the attributes that the judge reads."""

    intercept_scaling, class_weight = 1.0, None

    def __init__(self, C: float, loss: str) -> None:
        self.C, self.loss = C, loss

    def fit(self, X: Any, y: np.ndarray) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        W = self.train(X, labels)
        self.coef_, self.intercept_ = W[:, :-1], W[:, -1]
        return self

    def train(self, X: Any, labels: np.ndarray) -> np.ndarray:
        """(problems, features + 1)."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        values = X @ self.coef_.T + self.intercept_
        return self.classes_[values.argmax(axis=1) if values.shape[1] > 1 else (values[:, 0] > 0).astype(int)]

    def score(self, X: Any, y: np.ndarray) -> float:
        return float(np.mean(self.predict(X) == y))


class SnapML(Adapter):
    def __init__(self, C: float, loss: str) -> None:
        import snapml

        super().__init__(C, loss)
        self.model = snapml.SupportVectorMachine(
            regularizer=1 / C, loss=loss, fit_intercept=True, n_jobs=os.cpu_count()
        )

    def train(self, X: Any, labels: np.ndarray) -> np.ndarray:
        self.model.fit(X, labels)
        return np.c_[np.atleast_2d(self.model.coef_), np.ravel(self.model.intercept_)].astype(np.float64)


class ReHLine(Adapter):
    def __init__(self, C: float, loss: str) -> None:
        import rehline

        super().__init__(C, loss)
        name = "svm" if loss == "hinge" else "squared hinge"
        self.model = rehline.plq_Ridge_Classifier({"name": name}, C=C, n_jobs=-1)

    def train(self, X: Any, labels: np.ndarray) -> np.ndarray:
        self.model.fit(X, labels)
        return np.c_[np.atleast_2d(self.model.coef_), np.ravel(self.model.intercept_)]


class Liblinear(Adapter):
    options = ""

    def __init__(self, C: float, loss: str) -> None:
        from liblinear import liblinearutil
        from scipy.sparse import csr_matrix

        super().__init__(C, loss)
        self.library, self.container = liblinearutil, csr_matrix

    def train(self, X: Any, labels: np.ndarray) -> np.ndarray:
        solver = 3 if self.loss == "hinge" else 2  # for the squared hinge, its primal Newton solver
        model = self.library.train(labels, self.container(X), f"-s {solver} -c {self.C} -B 1 -q {self.options}")
        order, columns = model.get_labels(), 1 if len(self.classes_) == 2 else len(self.classes_)
        W = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, columns)).T.copy()
        return W[np.argsort(order)] if columns > 1 else W * (1 if order[0] == 1 else -1)


class MulticoreLiblinear(Liblinear):
    options = f"-m {os.cpu_count()}"
