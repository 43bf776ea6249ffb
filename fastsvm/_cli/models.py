"""From the command's flags to an estimator."""

import inspect
import re
import sys
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

import fastsvm
from fastsvm._cli.arguments import KERNELS
from fastsvm._estimators.svm.classifiers import MOST_CLASSES
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.scaling import STANDARD, SVM_SCALE, Scaler
from fastsvm._runtime.arrays import Array
from fastsvm._runtime.errors import warn
from fastsvm.io._libsvm import TYPES

MOST_UNUSED_FEATURES = 1 << 22
OTHER_SOLVERS = {
    ("linear", 0): "LinearSVC",
    ("linear", 3): "LinearSVR",
    ("sgd", 0): "SGDClassifier",
    ("sgd", 2): "SGDOneClassSVM",
    ("sgd", 3): "SGDRegressor",
    ("nystroem", 0): "NystroemSVC",
    ("nystroem", 3): "NystroemSVR",
}
FLAGS = {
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


def choose(options: Namespace) -> tuple[str, str]:
    """The estimator and the kernel."""
    solver, has_kernel = options.solver, options.solver in ("kernel", "nystroem")
    kernel = KERNELS[2 * has_kernel if options.kernel is None else options.kernel]
    for is_wrong, problem in (
        (options.scale and options.standardize, "--scale and --standardize are two ways to scale. Choose one."),
        (options.scale and kernel == "precomputed", "--scale is for features, not for a precomputed kernel."),
        (options.standardize and kernel == "precomputed", "--standardize is for features, not for a kernel's values."),
        (options.loss and solver == "kernel", "--loss needs --solver linear, sgd or nystroem."),
        (options.components is not None and solver != "nystroem", "--components needs --solver nystroem."),
        (options.checkpoint is not None and solver != "kernel", "--checkpoint needs --solver kernel."),
    ):
        if is_wrong:
            raise ValueError(problem)
    if solver == "kernel":
        return list(TYPES.values())[options.type], kernel
    if (solver, options.type) == ("sgd", 0) and kernel not in ("linear", "precomputed"):
        return "KernelSGDClassifier", kernel
    if (solver, options.type) not in OTHER_SOLVERS or (kernel == "precomputed" if has_kernel else kernel != "linear"):
        types = " or ".join(f"-s {kind}" for name, kind in OTHER_SOLVERS if name == solver)
        raise ValueError(f"--solver {solver} needs {types}, and {'features' if has_kernel else 'the linear kernel'}.")
    return OTHER_SOLVERS[solver, options.type], kernel


def scalers_of(options: Namespace) -> tuple[Scaler, ...]:
    if options.standardize:
        return (STANDARD,)
    return (SVM_SCALE,) if options.scale else ()


def as_labels(options: Namespace, y: Array) -> Array:
    if options.type > 2 and y.dtype.kind == "O":
        raise ValueError(
            f"Regression needs numbers, but the target has text such as {y[0]!r}. Use -s 0, or another --target."
        )
    if options.type < 2 and y.dtype.kind == "f":
        if (is_odd := (y % 1 != 0) | (np.abs(y) > 2**53)).any():
            raise ValueError(f"The label {y[is_odd.argmax()]:g} is not a whole number. For regression (SVR), use -s 3.")
        y = y.astype(np.int64)
    return y


def require_few_classes(count: int) -> None:
    if count > MOST_CLASSES:
        raise ValueError(
            f"There are {count:,} classes, and the limit is {MOST_CLASSES:,}. For regression (SVR), use -s 3."
        )


def require_no_stray_index(options: Namespace, data: Outline) -> None:
    keeps_every_index = scalers_of(options) or (options.solver != "kernel" and choose(options)[1] == "linear")
    if keeps_every_index and data.features > max(MOST_UNUSED_FEATURES, 100 * data.values):
        raise ValueError(
            f"The largest index is about {data.features:,}, though there are only {data.values:,} values. Linear "
            "models and --scale keep a number for every index, so renumber the features, or correct that index."
        )


def make_model(options: Namespace, data: Outline) -> Any:
    kind, kernel = choose(options)
    if len(data.labels) == 1 and kind in ("NystroemSVC", "KernelSGDClassifier"):  # there is nothing to approximate
        kind = "SVC"
    is_sgd = options.solver == "sgd"
    loss = options.loss or (
        "epsilon_insensitive" if options.type else "log_loss" if is_sgd and options.probability else "hinge"
    )
    if is_sgd and options.probability and options.type == 0 and loss not in ("log_loss", "modified_huber"):
        raise ValueError("With --solver sgd, -b 1 needs --loss log_loss or modified_huber.")
    offered = {
        "kernel": kernel,
        "degree": options.degree,
        "gamma": options.gamma or _default_gamma(kernel, data),
        "coef0": options.coef0,
        "C": options.cost,
        "alpha": 1 / (options.cost * data.rows) if options.cost else -1,
        "nu": options.nu,
        "epsilon": options.epsilon,
        "cache_size": options.cache_size,
        "tol": options.tolerance,
        "shrinking": bool(options.shrinking),
        "probability": bool(options.probability),
        "class_weight": _class_weight(options, data),
        "loss": loss,
        "n_components": options.components,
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


def _default_gamma(kernel: str, data: Outline) -> float | str:
    """LIBSVM's, for its own kernels. The others measure distance in other units, which that takes no account of."""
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


def _class_weight(options: Namespace, data: Outline) -> dict[Any, float] | str | None:
    if options.weight and options.type > 1:
        warn("-w weighs classes, so it has no effect on this type.")
    if not options.weight or options.type > 1:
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
        if (label := labels.get(word, labels.get(re.sub(r"^\+|\.0*$", "", word)))) is None:
            warn(f"class label {word} specified in weight is not found")
        else:
            weights[label] *= factor
    return weights
