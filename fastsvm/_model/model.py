"""A fitted model as a value: how rows are prepared, a function of them, and a rule that decides."""

from typing import Any, NamedTuple, Self

import numpy as np

from fastsvm._model.calibration import ClassSigmoids
from fastsvm._model.decisions import Cut, Decision
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.hyperplanes import Hyperplanes
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.rules import OneVsOne, OneVsRest, Rule
from fastsvm._runtime.arrays import Array


class Model(NamedTuple):
    """What a fit has learnt. It computes nothing from rows: `_predict/` does that."""

    kind: str  # the estimator's name
    preprocessing: Preprocessing
    function: KernelExpansion | Hyperplanes
    rule: Rule
    calibration: Any = None  # of the kind that the rule takes
    decision: Decision | None = None  # it gives the labels, in place of the rule

    @property
    def classes(self) -> Array | None:
        return self.rule.classes if isinstance(self.rule, OneVsOne | OneVsRest) else None

    @property
    def labels(self) -> Array:
        """All that `predict` can give, unless it is a regression."""
        return np.asarray(getattr(self.rule, "classes", ()))

    @property
    def labeller(self) -> Any:
        """What turns the function's values into labels."""
        return self.rule if self.decision is None else self.decision

    @property
    def boundary(self) -> float:
        """Where one value decides between two labels: the value at which the label changes."""
        return self.decision.boundary if isinstance(self.decision, Cut) else 0.0

    @property
    def has_columns(self) -> bool:
        """Does `predict` give a row several targets or labels?"""
        return getattr(self.rule, "has_columns", False)

    @property
    def is_zero_positive(self) -> bool:
        """Where the sign of one value decides: does 0 get the second label?"""
        return getattr(self.rule, "is_zero_positive", False)

    @property
    def class_order(self) -> Array:
        """A classifier's classes as LIBSVM or LIBLINEAR would list them."""
        order: Array | None = getattr(self.rule, "order", None)
        return np.arange(len(self.labels)) if order is None else order

    @property
    def couples_pairs(self) -> bool:
        """Do its probabilities come from those of its pairs of classes?"""
        return isinstance(self.rule, OneVsOne) and not isinstance(self.calibration, ClassSigmoids)

    @property
    def shares_vectors(self) -> bool:
        """Is it one-vs-one, but with vectors that belong to no class? Compressing three or more classes makes it so."""
        return isinstance(self.rule, OneVsOne) and len(self.labels) > 2 and getattr(self.function, "counts", 0) is None

    def count_vectors(self) -> int | None:
        """The vectors of a kernel model's function."""
        return len(self.function.support) if isinstance(self.function, KernelExpansion) else None

    def without_names(self) -> Self:
        """The same model for features that come from a table, whose names have been checked."""
        if self.preprocessing.names is None:
            return self
        return self._replace(preprocessing=self.preprocessing._replace(names=None))
