"""What `tune` tries besides numbers: kernels, scalings and class weights. Each combination is a *family*."""

from argparse import Namespace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.arguments import C_SVC, KERNELS
from fastsvm._cli.destination import Destination, destination
from fastsvm._cli.models import Outline, choose, scalers_of, with_flags
from fastsvm._cli.training_set import TrainingSet
from fastsvm._kernels import kernel_class
from fastsvm._model.scaling import Summary
from fastsvm._runtime.arrays import Data
from fastsvm._selection.engine import Candidate

KERNELS_BY_SOLVER = {
    "kernel": ("rbf", "laplacian", "linear"),
    "budget": ("rbf", "laplacian"),
    "nystroem": ("rbf", "laplacian"),
}
SCALINGS = {"standardize": {"standardize": True}, "scale": {"scale": True}, "none": {}}
WEIGHTS = {"equal": [], "balanced": ["balanced"]}
EVEN = 0.2  # how far the classes' counts are from their mean, on average, as a share of it
LIKE = 5  # the largest standard deviation, over the median one
Choices = dict[str, dict[str, Any]]  # the flags that each choice on one axis stands for


class Family(NamedTuple):
    marks: Candidate  # its choice on each axis that is searched
    data: TrainingSet  # with the flags for those
    place: Destination  # where its model would go


def is_wide_search(data: TrainingSet) -> bool:
    """Is it a table, whose kernel or scaling the flags leave open?"""
    options = data.options
    if not data.outline.preprocessing.table or choose(options).kernel == "precomputed":
        return False
    has_kernel = options.kernels or options.solver not in KERNELS_BY_SOLVER
    return not (has_kernel and _has_scaling(options))


def _has_scaling(options: Namespace) -> bool:
    return bool(options.no_scaling or scalers_of(options))


def families_of(data: TrainingSet) -> list[Family]:
    """The families, but for any that we would add ourselves and the model's file could not hold."""
    options = data.options
    is_wide = is_wide_search(data)
    axes = {"kernel": _kernels(options, is_wide)}
    if is_wide:
        axes |= {"scaling": _scalings(options), "weights": _weights(options, data.outline)}
    axes = {name: choices for name, choices in axes.items() if choices}
    for number in options.kernels or ():
        kernel_class(KERNELS[number]).check_rows(data.rows.X)  # before any scaling, so an error has the file's value
    families = []
    refusals = []
    for chosen in product(*axes.values()):
        marks = dict(zip(axes, chosen, strict=True))
        flags = {flag: value for name, choice in marks.items() for flag, value in axes[name][choice].items()}
        own = data._replace(options=with_flags(options, **flags))
        try:
            families.append(Family(marks, own, destination(own.options, own.whole().outline)))
        except ValueError as refusal:
            refusals.append(refusal)
    lacks_given_kernel = len({family.marks.get("kernel") for family in families}) < len(options.kernels or [None])
    if lacks_given_kernel:
        raise refusals[-1]
    if "scaling" not in axes or options.grid:  # listed values may be meant for any scaling
        return families
    spare = "scale" if _has_like_spreads(data.rows.X) else "none"
    return [family for family in families if family.marks["scaling"] != spare] or families


def _has_like_spreads(X: Data) -> bool:
    """Might the features share a unit, as pixels do? Scaling by range then changes little. Otherwise the widest
    would swamp the rest, if left unscaled."""
    deviations = Summary.of(X).deviation
    varying = deviations[deviations > 0]
    return not len(varying) or bool(varying.max() <= LIKE * np.median(varying))


def _kernels(options: Namespace, is_wide: bool) -> Choices:
    if options.kernels:
        names = [KERNELS[number] for number in options.kernels] if len(options.kernels) > 1 else []
    else:
        names = list(KERNELS_BY_SOLVER.get(options.solver, ())) if is_wide else []
        if options.grid.get("gamma") and "linear" in names:  # it would ignore them
            names.remove("linear")
    if "precomputed" in names:
        raise ValueError("A precomputed kernel cannot be tried beside others, which need the features.")
    return {name: {"kernel": KERNELS.index(name)} for name in names}


def _scalings(options: Namespace) -> Choices:
    return {} if _has_scaling(options) else dict(SCALINGS)


def _weights(options: Namespace, outline: Outline) -> Choices:
    """Where the classes are about equally common, balancing them changes too little to try."""
    if options.weight or options.type != C_SVC:
        return {}
    counts = outline.counts
    is_skewed = outline.has_sets or np.abs(counts / counts.mean() - 1).mean() > EVEN
    return {name: {"weight": weight} for name, weight in WEIGHTS.items()} if is_skewed else {}
