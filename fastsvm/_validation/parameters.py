"""What each parameter may be. A name means the same in every estimator that does not say otherwise."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from fastsvm._core.runtime import Seeds
from fastsvm._runtime.arrays import Array
from fastsvm._runtime.config import MOST_THREADS
from fastsvm._runtime.errors import InvalidParameterError, as_in_sklearn


class Constraint(NamedTuple):
    """What a parameter may be, in words and as a test. `a | b` accepts what either does."""

    description: str
    accepts: Callable[[Any], object]

    def __or__(self, other: Constraint) -> Constraint:
        return Constraint(f"{self.description}, or {other.description}", lambda x: self.accepts(x) or other.accepts(x))


def _is_float(value: Any) -> bool:
    """Is it a real number that a float can hold? Built-in types are tried first, since `Real` is slow to test."""
    if type(value) is float:
        return True
    if isinstance(value, int):
        return abs(value) <= sys.float_info.max
    return isinstance(value, Real)


def real(description: str, within: Callable[[Any], object]) -> Constraint:
    return Constraint(description, lambda value: _is_float(value) and within(value))


def whole(description: str, within: Callable[[Any], object]) -> Constraint:
    return Constraint(description, lambda value: isinstance(value, (int, Integral)) and within(value))


def one_of(*names: str) -> Constraint:
    return Constraint(" or ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names)


NONE = Constraint("None", lambda value: value is None)
FLAG = Constraint("True or False", lambda value: isinstance(value, bool | np.bool_))
FUNCTION = Constraint("a function", callable)
FINITE = real("a finite number", lambda value: abs(value) < math.inf)
POSITIVE = real("a finite number above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = real("a finite number that is 0 or more", lambda value: 0 <= value < math.inf)
COUNT = whole("a whole number above 0", lambda value: value > 0)
NOT_NEGATIVE_WHOLE = whole("a whole number that is 0 or more", lambda value: value >= 0)
SEED = whole("a whole number from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32)
RANDOM_STATE = Constraint("a numpy RandomState", lambda value: isinstance(value, np.random.RandomState))
JOBS = whole(f"a whole number other than 0, up to {MOST_THREADS}", lambda value: value != 0 and value <= MOST_THREADS)

CONSTRAINTS: dict[str, Constraint] = {
    "C": real("a number above 0 (inf for a hard margin)", lambda value: value > 0),
    "nu": real("a number above 0, and at most 1", lambda value: 0 < value <= 1),
    "epsilon": NOT_NEGATIVE,
    "degree": whole("a whole number from 0 to 2**31 - 1", lambda value: 0 <= value < 2**31),
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "coef0": FINITE,
    "shrinking": FLAG,
    "probability": FLAG | one_of("deprecated"),
    "tol": POSITIVE,
    "cache_size": real("a number of megabytes above 0", lambda value: value > 0) | one_of("auto"),
    "class_weight": NONE | one_of("balanced") | Constraint("a dict", lambda value: isinstance(value, Mapping)),
    "verbose": FLAG | NOT_NEGATIVE_WHOLE,
    "max_iter": whole("a whole number that is 0 or more, or -1 for no limit", lambda value: value >= -1),
    "decision_function_shape": one_of("ovr", "ovo"),
    "break_ties": FLAG,
    "random_state": NONE | SEED | RANDOM_STATE,
    "n_jobs": NONE | JOBS,
    "max_time": NONE | real("a number of seconds above 0", lambda value: value > 0),
    "fit_intercept": FLAG,
    "penalize_intercept": FLAG,
    "intercept_scaling": POSITIVE,
    "dual": FLAG | one_of("auto"),
    "multi_class": one_of("ovr", "crammer_singer"),
    "alpha": NOT_NEGATIVE,
    "l1_ratio": NONE | real("a number from 0 to 1", lambda value: 0 <= value <= 1),
    "shuffle": FLAG,
    "eta0": NOT_NEGATIVE,  # 0 was the default before scikit-learn 1.8
    "power_t": FINITE,
    "early_stopping": FLAG,
    "validation_fraction": real("a number between 0 and 1", lambda value: 0 < value < 1),
    "n_iter_no_change": COUNT,
    "average": FLAG | NOT_NEGATIVE_WHOLE,
    "batch_size": NONE | COUNT,
    "budget": NONE | COUNT,
    "warm_start": FLAG,
    "callback": NONE | FUNCTION,
    "checkpoint": NONE | Constraint("a path", lambda value: isinstance(value, str | os.PathLike) and os.fspath(value)),
    "n_components": COUNT,
}


def check_parameter(owner: str, name: str, value: Any, constraint: Constraint | None = None) -> Any:
    """Return the value if it meets the constraint, which by default is the usual one for its name."""
    constraint = constraint or CONSTRAINTS[name]
    if not constraint.accepts(value):
        raise as_in_sklearn(InvalidParameterError)(
            f"The {name!r} parameter of {owner} must be {constraint.description}. Got {value!r} instead."
        )
    return value


def as_seed(random_state: Any) -> int:
    """A seed from a `random_state`. As in scikit-learn, None draws on numpy's global state, and a state advances."""
    if isinstance(random_state, (int, Integral)):
        return int(random_state)
    generator = random_state or np.random
    return int(generator.randint(2**31 - 1))


def draw_seeds(random_state: Any, count: int = 1) -> Array:
    return Seeds(as_seed(random_state)).draw(count)
