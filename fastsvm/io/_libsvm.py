"""LIBSVM's text format for models."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.text import format_number
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.given import UNKNOWN, single_class
from fastsvm._kernels.bound import Kernel
from fastsvm._model.pairs import LibsvmArrays
from fastsvm._model.preprocessing import DENSITY_MARKS, Intake, intake_of, vote_order
from fastsvm._runtime.arrays import Array, Data, Floats, to_csr, to_dense
from fastsvm._runtime.columns import only_columns, used_columns
from fastsvm._runtime.files import PathLike, replacing
from fastsvm._validation.fields import Fields
from fastsvm.io._model_text import Dialect, Header, why_not_text
from fastsvm.io._streams import reading
from fastsvm.io._svmlight import LARGEST_INDEX as LARGEST_INDEX
from fastsvm.io._svmlight import Lines, text_of

# In the order of svm-train's -s and -t.
TYPES = {"c_svc": "SVC", "nu_svc": "NuSVC", "one_class": "OneClassSVM", "epsilon_svr": "SVR", "nu_svr": "NuSVR"}
KERNELS = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid", "precomputed": "precomputed"}
PARAMETERS = {"poly": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
KEYS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv"
LIBSVM = Dialect(KEYS.split(), "SV", "support vectors", False)


def why_not_libsvm(kind: str, kernel: Any, classes: Array | None, intake: Intake) -> str | None:
    """What LIBSVM's format cannot hold of such a model, if anything."""
    if kind not in TYPES.values():
        return f"a {kind}"
    return "a kernel function" if callable(kernel) else why_not_text(classes, intake)


def write_libsvm_model(model: Any, path: PathLike) -> None:
    """Write a fitted SVC, NuSVC, OneClassSVM, SVR or NuSVR for svm-predict. Column 0 is index 1."""
    model = model._predictor() if isinstance(model, Estimator) else model
    kind, intake = type(model).__name__, intake_of(model)
    kernel, classes = vars(model).get("_kernel", {}).get("name"), getattr(model, "classes_", None)
    if lost := why_not_libsvm(kind, kernel, classes, intake):
        raise ValueError(f"LIBSVM's model format cannot hold {lost}. Use a .fsvm file.")
    header, coefficients, order = _describe(model, intake)
    heads = [" ".join(map(format_number, row)) for row in coefficients.T.tolist()]
    with replacing(path) as file:
        file.write(LIBSVM.header_text(header))
        if model._kernel["name"] == "precomputed":
            file.writelines(
                f"{head} 0:{row + 1}\n".encode()
                for head, row in zip(heads, model.support_[order].tolist(), strict=True)
            )
        else:
            file.writelines(_vector_lines(heads, model.support_vectors_[order], intake.get("index_base", 1)))


def _vector_lines(heads: list[str], vectors: Data, base: int) -> Iterator[bytes]:
    """If the last feature is zero throughout, the first line says so, and the width reads back."""
    blocks = text_of(heads, vectors, base)
    if heads and not to_dense(vectors[:, -1:]).any():
        yield next(blocks).replace(b"\n", b" %d:0\n" % (vectors.shape[1] - 1 + base), 1)
    yield from blocks


def _describe(model: Any, intake: Intake) -> tuple[dict[str, Any], Floats, Array]:
    """The header, the coefficients, and the support vectors' order."""
    kernel, count = model._kernel, len(model.support_)
    header = {
        "svm_type": next(name for name, kind in TYPES.items() if kind == type(model).__name__),
        "kernel_type": next(name for name, ours in KERNELS.items() if ours == kernel["name"]),
        "nr_class": 2,
        "total_sv": count,
    } | {name: kernel[name] for name in PARAMETERS.get(kernel["name"], ())}
    if not hasattr(model, "classes_"):
        extras = {"probA": intake.get("laplace_scale"), "prob_density_marks": intake.get("density_marks")}
        header |= {"rho": -model.intercept_} | {key: value for key, value in extras.items() if value is not None}
        return header, to_dense(model.dual_coef_), np.arange(count)
    order, sign = vote_order(model), -1 if len(model.classes_) == 2 else 1
    ours = LibsvmArrays(
        sign * to_dense(model.dual_coef_), model.n_support_, sign * model.intercept_, model.probA_, model.probB_
    )
    layout, rows = ours.rearranged(order)
    header |= {
        "nr_class": len(order),
        "rho": -layout.intercepts,
        "label": model.classes_[order],
        "nr_sv": layout.counts,
    }
    if len(model.probA_):
        header |= {"probA": layout.slopes, "probB": layout.offsets}
    return header, layout.coefficients, rows


def read_libsvm_model(f: Any) -> Any:
    """The estimator in a model file of svm-train's. It predicts as svm-predict does.

    Index 1 is column 0, unless the file has an index 0. The file has no feature count, so X may have
    any width. Nor does it have C, nu or the like, which are left at their defaults.
    """
    with reading(f) as stream:
        header = Header(stream, LIBSVM)
        classes = header.count("nr_class", 1)
        header.numbers("rho", classes * (classes - 1) // 2)
        lines = header.body(max(classes - 1, 1))
    if len(lines.lengths) != (declared := header.count("total_sv")):
        raise header.error(f"declares {declared} support vectors but has {len(lines.lengths)}")
    try:
        model = _estimator(header)
        model._adopt(_single_class(model, header) if classes == 1 else _expansion(model, header, lines, classes))
        if model.kernel == "linear":
            model._basis = _normals(model)
        model._check_model(Fields(vars(model)))
    except ValueError as error:
        raise error if stream.name in str(error) else header.error(f"is inconsistent: {error}") from None
    return model


def _estimator(header: Header) -> Any:
    kind, name = TYPES[header.choice("svm_type", TYPES)], KERNELS[header.choice("kernel_type", KERNELS)]
    params = {
        key: header.count(key) if key == "degree" else float(header.numbers(key, 1)[0])
        for key in PARAMETERS.get(name, ())
    }
    return getattr(fastsvm, kind)(kernel=name, **params, **{"probability": "probA" in header} if "SVC" in kind else {})


def _single_class(model: Any, header: Header) -> dict[str, Any]:
    if model._estimator_type != "classifier" or header.count("total_sv"):
        raise header.error("has nr_class 1, which is for a classifier with no support vectors")
    fitted = single_class(model, header.classes()[0], 1)
    return fitted | {"report_": [UNKNOWN], "_intake_": Intake(is_open=True, index_base=1)}


def _expansion(model: Any, header: Header, lines: Lines, classes: int) -> dict[str, Any]:
    name, intake = model.kernel, Intake(is_open=True)
    coefficients = lines.labels.reshape(-1, classes - 1).T
    intercepts = -header.numbers("rho", classes * (classes - 1) // 2)
    fitted: dict[str, Any] = {"n_support_": np.array([len(lines.lengths)], np.int32), "n_iter_": 0}
    rows = np.arange(len(lines.lengths))
    if model._estimator_type == "classifier":
        coefficients, intercepts, rows, fitted = _classes(header, coefficients, intercepts, intake)
    elif model._estimator_type == "outlier_detector" and "prob_density_marks" in header:
        intake["density_marks"] = header.numbers("prob_density_marks", DENSITY_MARKS)
    elif "probA" in header:
        intake["laplace_scale"] = float(header.numbers("probA", 1)[0])
    support, vectors, shape = _vectors(header, lines, name, rows, intake)
    fitted |= {"support_": support, "support_vectors_": vectors, "shape_fit_": shape, "n_features_in_": shape[1]}
    fitted["dual_coef_"] = coefficients.copy() if name == "precomputed" else to_csr(coefficients)
    fitted |= {"intercept_": intercepts, "fit_status_": 0, "report_": [UNKNOWN] * len(intercepts), "_intake_": intake}
    kernel = Kernel(name, **{key: getattr(model, key) for key in PARAMETERS.get(name, ())})
    return fitted | {"_kernel": kernel._asdict(), "_basis": None}


def _normals(model: Any) -> Data:
    """Over the used columns only: scipy's product takes memory for every column."""
    (rows, columns, values), vectors, count = model._weights(), model.support_vectors_, len(model.intercept_)
    used = used_columns(vectors)
    product = to_csr((values, (columns, rows)), shape=(count, vectors.shape[0])) @ only_columns(vectors, used)
    product.sort_indices()
    return to_csr((product.data, used[product.indices], product.indptr), shape=(count, vectors.shape[1]))


def _classes(
    header: Header, coefficients: Floats, intercepts: Floats, intake: Intake
) -> tuple[Floats, Floats, Array, dict[str, Any]]:
    """LIBSVM lists classes as it met them. Ours are sorted, and remember that order for ties."""
    count, (classes, intake["vote_order"]) = len(coefficients) + 1, header.classes()
    counts = header.numbers("nr_sv", count, whole=True).astype(np.int64)
    if counts.min() < 0 or counts.sum() != coefficients.shape[1]:
        raise header.error("has an nr_sv that does not add up to total_sv")
    sigmoids = [header.numbers(key, len(intercepts) * ("probA" in header)) for key in ("probA", "probB")]
    layout, rows = LibsvmArrays(coefficients, counts, intercepts, *sigmoids).rearranged(
        np.argsort(intake["vote_order"])
    )
    sign = -1 if count == 2 else 1
    fitted = {
        "classes_": classes,
        "class_weight_": np.ones(count),
        "n_support_": layout.counts.astype(np.int32),
        "n_iter_": np.zeros(len(intercepts), np.int32),
        "margin_": np.full(len(intercepts), math.nan),
        "probA_": layout.slopes,
        "probB_": layout.offsets,
    }
    return sign * layout.coefficients, sign * layout.intercepts, rows, fitted


def _vectors(
    header: Header, lines: Lines, kernel: str, rows: Array, intake: Intake
) -> tuple[Array, Data, tuple[int, int]]:
    if kernel != "precomputed":
        intake["index_base"] = base = lines.apparent_base()
        features = lines.width(base)
        return rows.astype(np.int32), lines.matrix(base, features)[rows], (len(rows), features)
    serials = lines.values
    if (
        (lines.lengths != 1).any()
        or lines.indices.any()
        or ((serials % 1 != 0) | (serials < 1) | (serials > LARGEST_INDEX)).any()
    ):
        raise header.error("has a precomputed kernel, so each support vector must be 0:serial_number")
    size = int(serials.max(initial=1))
    return (serials[rows] - 1).astype(np.int32), np.empty((0, 0)), (size, size)
