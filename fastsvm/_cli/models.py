"""From the command's flags to an estimator."""

import inspect
import re
import sys
from argparse import Namespace
from copy import copy
from typing import Any, NamedTuple

import numpy as np

import fastsvm
from fastsvm._cli.arguments import C_SVC, CLASSIFICATIONS, EPSILON_SVR, KERNELS, ONE_CLASS, QUANTILE, REGRESSIONS
from fastsvm._estimators.svm.classifiers import MOST_CLASSES
from fastsvm._kernels import resolve_kernel
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import STANDARD, SVM_SCALE, Scaler
from fastsvm._runtime.arrays import Array, Data
from fastsvm._runtime.errors import warn
from fastsvm.io._libsvm import TYPES

MOST_UNUSED_FEATURES = 1 << 22
KERNEL_ESTIMATORS = (*TYPES.values(), "SVDD", "QuantileSVR")  # by -s
OTHER_SOLVERS = {
    ("linear", C_SVC): "LinearSVC",
    ("linear", EPSILON_SVR): "LinearSVR",
    ("sgd", C_SVC): "SGDClassifier",
    ("sgd", ONE_CLASS): "SGDOneClassSVM",
    ("sgd", EPSILON_SVR): "SGDRegressor",
    ("budget", C_SVC): "BudgetSVC",
    ("budget", EPSILON_SVR): "BudgetSVR",
    ("nystroem", C_SVC): "NystroemSVC",
    ("nystroem", EPSILON_SVR): "NystroemSVR",
}
AXES = {"C": "cost", "gamma": "gamma", "epsilon": "epsilon"}  # the option for each parameter that `tune` searches
FLAGS = {  # for the parameters that have no flag of their own name, or have a short one
    "C": "-c",
    "nu": "-n",
    "gamma": "-g",
    "degree": "-d",
    "coef0": "-r",
    "epsilon": "-p",
    "tol": "-e",
    "cache_size": "-m",
    "alpha": "-c",
    "Cs": "-c",
    "gammas": "-g",
    "epsilons": "-p",
    "n_components": "--components",
    "n_vectors": "--vectors",
    "n_jobs": "--jobs",
    "random_state": "--seed",
}


class Serials(NamedTuple):
    """A precomputed kernel's rows may be in any order, and test rows follow their serial numbers."""

    places: Array  # from 0
    width: int  # how many there could be


class Outline(NamedTuple):
    """What the flags' defaults depend on."""

    rows: int
    features: int
    values: int
    labels: Array  # distinct; none unless they are classes
    counts: Array  # of each one's rows
    preprocessing: Preprocessing
    serials: Serials | None = None
    has_sets: bool = False  # of labels, a row

    @property
    def targets(self) -> list[str]:
        """The names of a table's targets."""
        return self.preprocessing.table.target_names if self.preprocessing.table else []


class Choice(NamedTuple):
    estimator: str  # its class's name
    kernel: str


def add_implied_flags(options: Namespace) -> None:
    """--quantile implies its type, and a threshold that is a probability implies -b 1."""
    if options.quantile and options.type not in (C_SVC, EPSILON_SVR, QUANTILE):
        raise ValueError("--quantile is for -s quantile. Leave -s out.")
    if options.quantile:
        options.type = QUANTILE
    if options.type == QUANTILE and options.probability:
        raise ValueError("Quantiles have no probabilities, so -b 1 does not go with them.")
    if options.type in REGRESSIONS and not (options.threshold is None and options.positive is None):
        raise ValueError("--positive and --threshold are for classes, and a regression has none.")
    if isinstance(options.threshold, float):
        options.probability = 1


def quantiles_of(options: Namespace) -> Array | None:
    return np.array(options.quantile or [0.5]) if options.type == QUANTILE else None


def choose(options: Namespace) -> Choice:
    """The estimator and the kernel that the flags ask for. Flags that do not go together are refused."""
    solver = options.solver
    has_kernel = solver in ("kernel", "budget", "nystroem")
    default_kernel = "rbf" if has_kernel else "linear"
    kernel = default_kernel if options.kernel is None else KERNELS[options.kernel]
    _require_consistent(options, kernel)
    if solver == "kernel":
        return Choice(KERNEL_ESTIMATORS[options.type], kernel)
    if solver == "sgd" and options.type == C_SVC and kernel not in ("linear", "precomputed"):
        return Choice("KernelSGDClassifier", kernel)
    takes_kernel = kernel != "precomputed" if has_kernel else kernel == "linear"
    if (solver, options.type) not in OTHER_SOLVERS or not takes_kernel:
        types = " or ".join(f"-s {kind}" for name, kind in OTHER_SOLVERS if name == solver)
        raise ValueError(f"--solver {solver} needs {types}, and {'features' if has_kernel else 'the linear kernel'}.")
    return Choice(OTHER_SOLVERS[solver, options.type], kernel)


def _require_consistent(options: Namespace, kernel: str) -> None:
    if options.scale and options.standardize:
        raise ValueError("--scale and --standardize are two ways to scale. Choose one.")
    if options.scale and kernel == "precomputed":
        raise ValueError("--scale is for features, not for a precomputed kernel.")
    if options.standardize and kernel == "precomputed":
        raise ValueError("--standardize is for features, not for a kernel's values.")
    if options.loss and options.solver in ("kernel", "budget"):
        raise ValueError("--loss needs --solver linear, sgd or nystroem.")
    if options.vectors is not None and options.solver != "budget":
        raise ValueError("--vectors needs --solver budget.")
    if options.components is not None and options.solver != "nystroem":
        raise ValueError("--components needs --solver nystroem.")
    if options.checkpoint is not None and options.solver != "kernel":
        raise ValueError("--checkpoint needs --solver kernel.")


def with_flags(options: Namespace, **changes: Any) -> Namespace:
    """A copy of the options, with these changed."""
    changed = copy(options)
    for name, value in changes.items():
        setattr(changed, name, value)
    return changed


def gamma_for(options: Namespace, word: str, X: Data) -> float:
    """The number that `scale` or `auto` stands for."""
    return float(resolve_kernel(choose(options).kernel, word, options.degree, options.coef0, X).gamma)


def scalers_of(options: Namespace) -> tuple[Scaler, ...]:
    if options.standardize:
        return (STANDARD,)
    return (SVM_SCALE,) if options.scale else ()


def as_labels(options: Namespace, y: Array) -> Array:
    """The file's targets as the type of model takes them. Classes that are numbers become integers."""
    if y.ndim > 1:
        return _several_targets(options, y)
    if options.type in REGRESSIONS and y.dtype.kind == "O":
        raise ValueError(
            f"Regression needs numbers, but the target has text such as {y[0]!r}. Use -s 0, or another --target."
        )
    if options.type in CLASSIFICATIONS and y.dtype.kind == "f":
        is_odd = (y % 1 != 0) | (np.abs(y) > 2**53)
        if is_odd.any():
            raise ValueError(f"The label {y[is_odd.argmax()]:g} is not a whole number. For regression (SVR), use -s 3.")
        y = y.astype(np.int64)
    return y


def _several_targets(options: Namespace, y: Array) -> Array:
    """A table's several targets: quantities, or else a column of 0 and 1 for each label."""
    takes_columns = getattr(fastsvm, choose(options).estimator)._takes_columns
    if not takes_columns or getattr(options, "stream", False):
        raise ValueError(
            "Several targets need -s 3 with the kernel solver or, if they are labels of 0 and 1, -s 0 with the kernel "
            "or linear solver. Or train on each apart."
        )
    if options.type in REGRESSIONS:
        if options.probability:
            raise ValueError("-b 1 measures the noise of one target, and there are several.")
        return y
    if not np.isin(y, (0, 1)).all():
        raise ValueError("Several targets of a classifier must each be 0 or 1. For quantities, use -s 3.")
    return y.astype(np.int8)


def require_few_classes(count: int) -> None:
    if count > MOST_CLASSES:
        raise ValueError(
            f"There are {count:,} classes, and the limit is {MOST_CLASSES:,}. For regression (SVR), use -s 3."
        )


def require_no_stray_index(options: Namespace, data: Outline) -> None:
    """Refuse a huge index in a small file, where the model would keep a number for every index below it."""
    has_weights = options.solver != "kernel" and choose(options).kernel == "linear"
    keeps_every_index = has_weights or scalers_of(options)
    if keeps_every_index and data.features > max(MOST_UNUSED_FEATURES, 100 * data.values):
        raise ValueError(
            f"The largest index is about {data.features:,}, though there are only {data.values:,} values. Linear "
            "models and --scale keep a number for every index, so renumber the features, or correct that index."
        )


def make_model(options: Namespace, data: Outline) -> Any:
    """The unfitted estimator that the flags describe."""
    kind, kernel = choose(options)
    if len(data.labels) == 1 and kind in (
        "BudgetSVC",
        "NystroemSVC",
        "KernelSGDClassifier",
    ):  # there is nothing to approximate
        kind = "SVC"
    loss = _loss(options)
    offered = {
        "kernel": kernel,
        "degree": options.degree,
        "gamma": options.gamma or _default_gamma(kernel, data),
        "coef0": options.coef0,
        "C": options.cost,
        "alpha": 1 / (options.cost * data.rows) if options.cost else -1,
        "nu": options.nu,
        "epsilon": options.epsilon,
        "quantile": options.quantile[0] if len(options.quantile or ()) == 1 else options.quantile,
        "cache_size": options.cache_size,
        "tol": options.tolerance,
        "shrinking": bool(options.shrinking),
        "probability": bool(options.probability),
        "class_weight": _class_weight(options, data),
        "loss": loss,
        "n_components": options.components,
        "n_vectors": options.vectors,
        "checkpoint": options.checkpoint,
        "max_iter": options.max_iter,
        "max_time": options.max_time,
        "random_state": options.seed,
        "n_jobs": options.jobs,
        "verbose": sys.stderr.isatty() and not options.quiet,
    }
    estimator = getattr(fastsvm, kind)
    accepted = inspect.signature(estimator).parameters
    model = estimator(**{name: value for name, value in offered.items() if name in accepted and value is not None})
    explain_flags(model)
    return model


def _loss(options: Namespace) -> str:
    """The loss for a solver that takes one. SGD's probabilities come from its loss."""
    is_classifier = options.type == C_SVC
    gives_probabilities = is_classifier and options.solver == "sgd" and options.probability
    if not gives_probabilities:
        return str(options.loss or ("hinge" if is_classifier else "epsilon_insensitive"))
    loss = str(options.loss or "log_loss")
    if loss not in ("log_loss", "modified_huber"):
        raise ValueError("With --solver sgd, -b 1 needs --loss log_loss or modified_huber.")
    return loss


def _default_gamma(kernel: str, data: Outline) -> float | str:
    """LIBSVM's default, for its own kernels. The others measure distance in other units, which that would ignore."""
    if kernel in ("laplacian", "chi2"):
        return "scale"
    largest_index = data.features - 1 if data.preprocessing.index_base == 0 else data.features
    return 1 / max(largest_index, 1)


def explain_flags(model: Any) -> None:
    """Check the parameters, and blame the flag."""
    for name in model.get_params(deep=False):
        try:
            model._checked(name)
        except ValueError as error:
            raise ValueError(f"{FLAGS.get(name, '--' + name.replace('_', '-'))}: {error}") from None


def as_integer(word: str) -> str:
    """+1 and 1.0 name the class 1."""
    return re.sub(r"^\+|\.0*$", "", word)


def _class_weight(options: Namespace, data: Outline) -> dict[Any, float] | str | None:
    """The `class_weight` that -w and --weight come to."""
    if not options.weight:
        return None
    if options.type not in CLASSIFICATIONS:
        warn("-w weighs classes, so it has no effect on this type.")
        return None
    if data.has_sets:
        if options.weight != ["balanced"]:
            raise ValueError("With several labels a row, the only --weight is `balanced`, which acts on each label.")
        return "balanced"
    labels = {str(label): label for label in data.labels.tolist()}
    factors = np.ones(len(labels))
    if "balanced" in options.weight:
        is_present = data.counts > 0  # a fold may lack a class
        factors[is_present] = data.counts[is_present].mean() / data.counts[is_present]
    weights = dict(zip(labels.values(), factors.tolist(), strict=True))
    for word, factor in (each for each in options.weight if each != "balanced"):
        label = labels.get(word, labels.get(as_integer(word)))
        if label is None:
            warn(f"class label {word} specified in weight is not found")
        else:
            weights[label] *= factor
    return weights
