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
from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks, LaplaceNoise, Sigmoids
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.report import UNKNOWN, Report, all_converged
from fastsvm._runtime.arrays import Array, count_rows
from fastsvm._validation.fields import Fields
from fastsvm._validation.labels import LABEL_KINDS
from fastsvm._validation.parameters import NOT_NEGATIVE, Constraint, check_parameter

Attributes: TypeAlias = dict[str, Any]

EXTRAS = "_intake_"  # a dict of all that the command, LIBSVM and LIBLINEAR add to scikit-learn's attributes
PLAIN_EXTRAS = ("index_base", "is_open", "solver_type")


def store_svm(expansion: KernelExpansion, reports: Sequence[Report] | None = None) -> Attributes:
    """A model that was solved elsewhere has no `reports`."""
    reports = [UNKNOWN] * len(expansion.intercepts) if reports is None else reports
    is_tiled, support = isinstance(expansion.kernel, TiledKernel), expansion.support
    stored = {
        "support_": support,
        "support_vectors_": expansion.vectors if is_tiled else np.empty((0, 0)),
        "n_support_": np.array([len(support)] if expansion.counts is None else expansion.counts, np.int32),
        "dual_coef_": expansion.coefficients,
        "intercept_": expansion.intercepts,
        "fit_status_": int(not (all_converged(reports) or reports[0].status == "unknown")),
        "report_": reports,
        "_kernel": expansion.kernel._asdict(),
        "_basis": expansion.normals if is_tiled else expansion.vectors,
    }
    return stored | {"_basis": None, "_training_rows": expansion.vectors} if expansion.is_whole_batch else stored


def read_svm(fields: Fields, classes: int | None = None, outputs: int = 1) -> KernelExpansion:
    """`classes` is their number, for one-vs-one. Otherwise each of the `outputs` has a row of coefficients."""
    kernel, sides = read_kernel(fields, ANY_KERNEL), classes or 1
    problems, shape = max(outputs, sides * (sides - 1) // 2), fields["shape_fit_"]
    support, counts = fields.array("support_", "i", None), fields.array("n_support_", "i", sides)
    fields.require(counts.min() >= 0 and sum(counts.tolist()) == len(support), "n_support_ does not add up")
    fields.require(((support >= 0) & (support < shape[0])).all(), "support_ is out of range")
    coefficients = fields.matrix("dual_coef_", "f", max(outputs, sides - 1), len(support))
    intercepts = fields.array("intercept_", "f", problems)
    fields.require(len(fields["report_"]) == problems, "report_ has the wrong length")
    expansion = KernelExpansion(kernel, None, coefficients, intercepts, support, counts if classes else None)
    if isinstance(kernel, Function):
        is_whole = "_training_rows" in fields
        rows, count = (fields["_training_rows"], shape[0]) if is_whole else (fields["_basis"], len(support))
        fields.require(count_rows(rows) == count, "the support vectors are miscounted")
        return expansion._replace(vectors=rows, is_whole_batch=is_whole)
    features = fields.count("n_features_in_")
    fields.require(shape[1:] == (features,) and features > 0, "shape_fit_ has the wrong width")
    if not isinstance(kernel, TiledKernel):
        fields.require(shape[0] == features, "shape_fit_ is not square")
        return expansion
    normals = (
        fields.matrix("_basis", "f", problems, features) if kernel.is_linear and fields["_basis"] is not None else None
    )
    return expansion._replace(vectors=fields.matrix("support_vectors_", "f", len(support), features), normals=normals)


def read_expansion(fields: Fields, vectors: str, places: str, problems: int) -> KernelExpansion:
    """Nystroem's or kernel SGD's, from the attributes of those names."""
    support = fields.array(places, "i", None)
    rows = fields.matrix(vectors, "f", len(support), fields.count("n_features_in_"))
    terms = fields.array("dual_coef_", "f", problems, len(support)), fields.array("intercept_", "f", problems)
    return KernelExpansion(read_kernel(fields, TILED_KERNEL), rows, *terms, support, is_precise=True)


def read_kernel(fields: Fields, allowed: Constraint) -> Any:
    kernel = Fields(fields["_kernel"])
    for name, constraint in (("gamma", NOT_NEGATIVE), ("degree", None), ("coef0", None)):
        check_parameter("the model", name, kernel[name], constraint)
    fields.require(len(kernel.attributes) == len(Kernel._fields), "_kernel is malformed")
    check_parameter("the model", "kernel", kernel["name"], allowed)
    return make_kernel(**kernel.attributes)


def count_classes(fields: Fields) -> int:
    count = len(Fields({"classes_": np.asarray(fields["classes_"])}).array("classes_", LABEL_KINDS, None))
    fields.require(count, "there are no classes")
    return count


def check_sigmoids(fields: Fields, problems: int) -> None:
    count = len(fields.array("probB_", "f", len(fields.array("probA_", "f", None))))
    fields.require(count in (0, problems), "probA_ has the wrong length")


def read_calibration(attributes: Attributes) -> Any:
    extras = attributes.get(EXTRAS, {})
    if "laplace_scale" in extras:
        return LaplaceNoise(extras["laplace_scale"])
    if "density_marks" in extras:
        return DensityMarks(extras["density_marks"])
    return Sigmoids(attributes["probA_"], attributes["probB_"]) if len(attributes.get("probA_", ())) else None


def read_order(attributes: Attributes) -> Array | None:
    order: Array | None = attributes.get(EXTRAS, {}).get("vote_order")
    return order


def read_preprocessing(attributes: Attributes, features: int, steps: Preprocessing | None) -> Preprocessing:
    names = attributes.get("feature_names_in_")
    return Preprocessing(features, names, *(steps or ())[2:])


def read_steps(extras: Attributes) -> Preprocessing:
    """Scaling that was stored without its rule is the command's --scale."""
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
    extras = {key: x for key in PLAIN_EXTRAS if (x := getattr(preprocessing, key)) is not None and x is not False}
    if preprocessing.table:
        extras |= preprocessing.table.stored()
    if preprocessing.scaling:
        extras |= preprocessing.scaling._asdict()
        extras["scalers"] = [scaler._asdict() for scaler in preprocessing.scalers]
    if calibration:
        extras["laplace_scale" if isinstance(calibration, LaplaceNoise) else "density_marks"] = calibration[0]
    return {EXTRAS: extras if order is None else extras | {"vote_order": order}}


def check_preprocessing(model: Fields) -> None:
    if model.attributes.get("feature_names_in_") is not None:  # shap sets it to None
        model.array("feature_names_in_", "O", model.count("n_features_in_"))
    if EXTRAS not in model:
        return
    fields, features = Fields(model[EXTRAS]), model.count("n_features_in_")
    check_steps(fields, features)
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
