"""The one map between model values and an estimator's attributes, which are scikit-learn's and are what files hold.

Native code trusts a model value, so whatever reads a function checks it. docs/formats.md lists the stored keys.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from fastsvm._kernels import ANY_KERNEL, TILED_KERNEL, make_kernel
from fastsvm._kernels.base import Kernel
from fastsvm._kernels.given import Function
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.calibration import DENSITY_MARKS, ClassSigmoids, DensityMarks, LaplaceNoise, Sigmoids, Softmax
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.report import UNKNOWN, Report, all_converged
from fastsvm._runtime.arrays import Array, count_rows, take
from fastsvm._validation.fields import Fields
from fastsvm._validation.labels import LABEL_KINDS
from fastsvm._validation.parameters import NOT_NEGATIVE, POSITIVE, Constraint, check_parameter

Attributes: TypeAlias = dict[str, Any]

EXTRAS = "_intake_"  # a dict of all that the command, LIBSVM and LIBLINEAR add to scikit-learn's attributes
COMPRESSED = "_compressed"  # a dict that marks a kernel SVM whose vectors `compress` has replaced
PLAIN_EXTRAS = ("index_base", "is_open", "solver_type")
POSITIVE_LABEL = "positive"
THRESHOLD = "threshold"
CLASS_SIGMOIDS = "class_sigmoids"
CHOICES = (POSITIVE_LABEL, THRESHOLD, CLASS_SIGMOIDS)  # the keys of the extras that choices.py reads


def store_svm(expansion: KernelExpansion, reports: Sequence[Report] | None = None) -> Attributes:
    """A kernel SVM's attributes. A model that was solved elsewhere has no `reports`."""
    if reports is None:
        reports = [UNKNOWN] * len(expansion.intercepts)
    is_tiled = isinstance(expansion.kernel, TiledKernel)
    is_sound = all_converged(reports) or reports[0].status == "unknown"
    counts = [len(expansion.support)] if expansion.counts is None else expansion.counts
    stored = {
        "support_": expansion.support,
        "support_vectors_": expansion.vectors if is_tiled else np.empty((0, 0)),
        "n_support_": np.array(counts, np.int32),
        "dual_coef_": expansion.coefficients,
        "intercept_": expansion.intercepts,
        "fit_status_": 0 if is_sound else 1,
        "report_": reports,
        "_kernel": expansion.kernel._asdict(),
        "_basis": expansion.normals if is_tiled else expansion.vectors,
    }
    if expansion.is_whole_batch:
        stored.update(_basis=None, _training_rows=expansion.vectors)
    return stored


def store_compressed(expansion: KernelExpansion, classes: int | None) -> Attributes:
    """What changes in a kernel SVM's attributes when it gets a smaller function, which has no `counts`.

    Two classes keep LIBSVM's layout, with each vector in the class that it speaks for. More share every vector, so
    `dual_coef_` then has a row for each pair, and `n_support_` has only the total.
    """
    if classes == 2:
        is_positive = expansion.coefficients[0] > 0
        order = np.argsort(is_positive, kind="stable")
        is_listed = expansion.vectors is not None and not expansion.is_whole_batch
        expansion = expansion._replace(
            vectors=take(expansion.vectors, order) if is_listed else expansion.vectors,
            coefficients=expansion.coefficients[:, order],
            support=expansion.support[order],
            counts=np.bincount(is_positive, minlength=2),
        )
    stored = store_svm(expansion._replace(support=expansion.support.astype(np.int32)))
    del stored["report_"], stored["fit_status_"]  # they still tell of the fit
    return stored | {COMPRESSED: {"total": expansion.total}}


def read_svm(fields: Fields, classes: int | None = None, outputs: int = 1) -> KernelExpansion:
    """A kernel SVM's function: one-vs-one among so many `classes`, or with a row of coefficients for each output."""
    kernel = read_kernel(fields, ANY_KERNEL)
    is_compressed = COMPRESSED in fields
    if is_compressed and classes and classes > 2:
        outputs = classes * (classes - 1) // 2
        classes = None
    sides = classes or 1
    problems = max(outputs, sides * (sides - 1) // 2)
    training_rows = fields["shape_fit_"][0]

    support = fields.array("support_", "i", None)
    counts = fields.array("n_support_", "i", sides)
    fields.require(counts.min() >= 0 and sum(counts.tolist()) == len(support), "n_support_ does not add up")
    fields.require(((support >= 0) & (support < training_rows)).all(), "support_ is out of range")
    coefficients = fields.matrix("dual_coef_", "f", max(outputs, sides - 1), len(support))
    intercepts = fields.array("intercept_", "f", problems)
    fields.require(len(fields["report_"]) == problems, "report_ has the wrong length")

    expansion = KernelExpansion(kernel, None, coefficients, intercepts, support, counts if classes else None)
    if is_compressed:  # its weights may cancel
        total = Fields(fields[COMPRESSED])["total"]
        fields.require(total is None or POSITIVE.accepts(total), "the sphere's total is not a positive number")
        expansion = expansion._replace(is_precise=True, total=total)
    if isinstance(kernel, Function):
        return _with_objects(expansion, fields)
    return _with_vectors(expansion, fields)


def _with_objects(expansion: KernelExpansion, fields: Fields) -> KernelExpansion:
    """The expansion with the rows that its kernel function takes, which may be any objects."""
    is_whole_batch = "_training_rows" in fields
    rows = fields["_training_rows" if is_whole_batch else "_basis"]
    count = fields["shape_fit_"][0] if is_whole_batch else len(expansion.support)
    fields.require(count_rows(rows) == count, "the support vectors are miscounted")
    return expansion._replace(vectors=rows, is_whole_batch=is_whole_batch)


def _with_vectors(expansion: KernelExpansion, fields: Fields) -> KernelExpansion:
    """The expansion with its support vectors and any normals. A precomputed kernel has neither."""
    shape = fields["shape_fit_"]
    features = fields.count("n_features_in_")
    fields.require(shape[1:] == (features,) and features > 0, "shape_fit_ has the wrong width")
    if not isinstance(expansion.kernel, TiledKernel):
        fields.require(shape[0] == features, "shape_fit_ is not square")
        return expansion
    normals = None
    if expansion.kernel.is_linear and fields["_basis"] is not None:
        normals = fields.matrix("_basis", "f", len(expansion.intercepts), features)
    vectors = fields.matrix("support_vectors_", "f", len(expansion.support), features)
    return expansion._replace(vectors=vectors, normals=normals)


def store_expansion(function: KernelExpansion, vectors: str) -> Attributes:
    """An approximate estimator's function. `vectors` is the name of an attribute."""
    return {vectors: function.vectors, "dual_coef_": function.coefficients, "intercept_": function.intercepts}


def read_expansion(fields: Fields, vectors: str, places: str | None, problems: int) -> KernelExpansion:
    """The function of an approximate estimator. `vectors` and `places` are the names of attributes. Vectors that have
    moved have no places among the training rows, and are numbered in order."""
    if places is None:
        support = np.arange(fields.array("dual_coef_", "f", problems, None).shape[1])
    else:
        support = fields.array(places, "i", None)
    rows = fields.matrix(vectors, "f", len(support), fields.count("n_features_in_"))
    coefficients = fields.array("dual_coef_", "f", problems, len(support))
    intercepts = fields.array("intercept_", "f", problems)
    kernel = read_kernel(fields, TILED_KERNEL)
    return KernelExpansion(kernel, rows, coefficients, intercepts, support, is_precise=True)


def read_kernel(fields: Fields, allowed: Constraint) -> Any:
    kernel = Fields(fields["_kernel"])
    for name, constraint in (("gamma", NOT_NEGATIVE), ("degree", None), ("coef0", None)):
        check_parameter("the model", name, kernel[name], constraint)
    fields.require(len(kernel.attributes) == len(Kernel._fields), "_kernel is malformed")
    check_parameter("the model", "kernel", kernel["name"], allowed)
    return make_kernel(**kernel.attributes)


def count_classes(fields: Fields) -> int:
    as_array = Fields({"classes_": np.asarray(fields["classes_"])})  # a user may have set a list
    count = len(as_array.array("classes_", LABEL_KINDS, None))
    fields.require(count, "there are no classes")
    return count


def check_sigmoids(fields: Fields, problems: int) -> None:
    count = len(fields.array("probA_", "f", None))
    fields.array("probB_", "f", count)
    fields.require(count in (0, problems), "probA_ has the wrong length")


def read_calibration(attributes: Attributes) -> Any:
    extras = attributes.get(EXTRAS, {})
    if CLASS_SIGMOIDS in extras:
        return ClassSigmoids(**extras[CLASS_SIGMOIDS])
    if "laplace_scale" in extras:
        return LaplaceNoise(extras["laplace_scale"])
    if "density_marks" in extras:
        return DensityMarks(extras["density_marks"])
    if len(attributes.get("probA_", ())):
        kind = Softmax if attributes.get("_has_softmax") else Sigmoids
        return kind(attributes["probA_"], attributes["probB_"])
    return None


def read_order(attributes: Attributes) -> Array | None:
    order: Array | None = attributes.get(EXTRAS, {}).get("vote_order")
    return order


def read_preprocessing(attributes: Attributes, features: int, steps: Preprocessing | None) -> Preprocessing:
    names = attributes.get("feature_names_in_")
    if steps is None:
        return Preprocessing(features, names)
    return Preprocessing(features, names, *steps[2:])  # `_replace` would add a microsecond to a row's prediction


def read_steps(extras: Attributes) -> Preprocessing:
    """The stored preprocessing, but for its width and names. Scaling without a rule is the command's --scale."""
    from fastsvm._model.scaling import SVM_SCALE, Scaler, Scaling
    from fastsvm._model.table import Schema

    steps = Preprocessing(**{key: extras[key] for key in PLAIN_EXTRAS if key in extras})
    if "columns" in extras:
        steps = steps._replace(table=Schema.from_stored(extras))
    if "factors" not in extras:
        return steps
    scalers = tuple(map(Scaler.from_stored, extras["scalers"])) if "scalers" in extras else (SVM_SCALE,)
    return steps._replace(scaling=Scaling(extras["factors"], extras["offsets"]), scalers=scalers)


def store_extras(
    preprocessing: Preprocessing, order: Array | None = None, calibration: DensityMarks | LaplaceNoise | None = None
) -> Attributes:
    """The attribute that holds whatever scikit-learn's have no place for."""
    plain = {key: getattr(preprocessing, key) for key in PLAIN_EXTRAS}
    extras = {key: value for key, value in plain.items() if value is not None and value is not False}
    if preprocessing.table:
        extras |= preprocessing.table.stored()
    if preprocessing.scaling:
        extras |= preprocessing.scaling._asdict()
        extras["scalers"] = [scaler._asdict() for scaler in preprocessing.scalers]
    if isinstance(calibration, LaplaceNoise):
        extras["laplace_scale"] = calibration.scale
    elif calibration is not None:
        extras["density_marks"] = calibration.marks
    if order is not None:
        extras["vote_order"] = order
    return {EXTRAS: extras}


def kept_by_refit(extras: Attributes) -> Attributes:
    """The choices that a new fit keeps. Sigmoids were learnt from the old function, so they go."""
    return {key: extras[key] for key in (POSITIVE_LABEL, THRESHOLD) if key in extras}


def check_preprocessing(model: Fields) -> None:
    if model.attributes.get("feature_names_in_") is not None:  # shap sets it to None
        model.array("feature_names_in_", "O", model.count("n_features_in_"))
    if EXTRAS not in model:
        return
    fields = Fields(model[EXTRAS])
    check_steps(fields, model.count("n_features_in_"))
    if "vote_order" in fields:
        order = np.sort(fields.array("vote_order", "i", None))
        fields.require(np.array_equal(order, np.arange(len(model["classes_"]))), "vote_order is not of the classes")
    if "density_marks" in fields:
        fields.array("density_marks", "f", DENSITY_MARKS)
    fields.require(fields.attributes.get("index_base", 0) in (0, 1), "index_base is not 0 or 1")
    fields.require(isinstance(fields.attributes.get("laplace_scale", 0.0), float), "laplace_scale is not a number")


def check_steps(extras: Fields, features: int) -> None:
    if "factors" in extras or "offsets" in extras:
        extras.array("factors", "f", features)
        extras.array("offsets", "f", features)
    table = read_steps(extras.attributes).table
    extras.require(table is None or table.features == features, "the columns do not give the features")
