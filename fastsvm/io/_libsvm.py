"""LIBSVM's text format for models."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.text import format_number
from fastsvm._estimators.base import single_model_of
from fastsvm._estimators.given import single_class
from fastsvm._kernels import make_kernel
from fastsvm._kernels.base import KERNELS
from fastsvm._kernels.given import Function
from fastsvm._kernels.named import TiledKernel
from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks, LaplaceNoise
from fastsvm._model.expansion import KernelExpansion
from fastsvm._model.model import Model
from fastsvm._model.pairs import LibsvmArrays
from fastsvm._model.preprocessing import Preprocessing
from fastsvm._model.report import UNKNOWN
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._model.schema import store_extras, store_svm
from fastsvm._runtime.arrays import Array, Data, Floats, to_csr, to_dense
from fastsvm._runtime.files import PathLike, replacing
from fastsvm.io._model_text import Dialect, Header, why_not_text
from fastsvm.io._streams import reading
from fastsvm.io._svmlight import LARGEST_INDEX as LARGEST_INDEX
from fastsvm.io._svmlight import Lines, text_of

# In the order of svm-train's -s and -t.
TYPES = {"c_svc": "SVC", "nu_svc": "NuSVC", "one_class": "OneClassSVM", "epsilon_svr": "SVR", "nu_svr": "NuSVR"}
KEYS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv"
LIBSVM = Dialect(KEYS.split(), "SV", "support vectors", False)


def why_not_libsvm(kind: str, classes: Array | None, preprocessing: Preprocessing) -> str | None:
    """What LIBSVM's format cannot hold of such a model, if anything."""
    return why_not_text(classes, preprocessing) if kind in TYPES.values() else f"a {kind}"


def write_libsvm_model(model: Any, path: PathLike) -> None:
    """Write a model in LIBSVM's format, for svm-predict. Column 0 is index 1.

    Parameters
    ----------
    model : SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Fitted. What the format cannot hold, such as a kernel function or text labels, gets a ValueError.
    path : str or path-like
        Where to write. A failure leaves any old file as it was.

    Examples
    --------
    >>> from pathlib import Path
    >>> from fastsvm import SVC
    >>> from fastsvm.io import write_libsvm_model
    >>> write_libsvm_model(SVC().fit([[-1], [1]], [3, 7]), "svc.model")
    >>> Path("svc.model").read_text().splitlines()[:2]
    ['svm_type c_svc', 'kernel_type rbf']
    """
    fitted = single_model_of(model, "write_libsvm_model")
    lost, kernel = why_not_libsvm(fitted.kind, fitted.classes, fitted.preprocessing), fitted.function.kernel
    if not kernel.libsvm_name:
        lost = "a kernel function" if isinstance(kernel, Function) else f"the {kernel.name!r} kernel"
    if lost or not isinstance(function := fitted.function, KernelExpansion):
        raise ValueError(f"LIBSVM's model format cannot hold {lost}. Use a .fsvm file.")
    header, coefficients, order = _describe(fitted, function)
    heads = [" ".join(map(format_number, row)) for row in coefficients.T.tolist()]
    with replacing(path) as file:
        file.write(LIBSVM.header_text(header))
        if function.vectors is None:
            serials = (function.support[order] + 1).tolist()
            file.writelines(f"{head} 0:{serial}\n".encode() for head, serial in zip(heads, serials, strict=True))
        else:
            file.writelines(_vector_lines(heads, function.vectors[order], int(fitted.preprocessing.index_base != 0)))


def _vector_lines(heads: list[str], vectors: Data, base: int) -> Iterator[bytes]:
    """If the last feature is zero throughout, the first line says so, and the width reads back."""
    blocks = text_of(heads, vectors, base)
    if heads and not to_dense(vectors[:, -1:]).any():
        yield next(blocks).replace(b"\n", b" %d:0\n" % (vectors.shape[1] - 1 + base), 1)
    yield from blocks


def _describe(model: Model, function: KernelExpansion) -> tuple[dict[str, Any], Floats, Array]:
    """The header, the coefficients, and the support vectors' order."""
    kernel, rule, coefficients = function.kernel, model.rule, to_dense(function.coefficients)
    header = {name: getattr(kernel, name) for name in kernel.parameters} | {
        "svm_type": next(name for name, kind in TYPES.items() if kind == model.kind),
        "kernel_type": kernel.libsvm_name,
        "total_sv": len(function.support),
    }
    if not isinstance(rule, OneVsOne) or function.counts is None:
        if model.calibration:
            header["probA" if isinstance(rule, Regression) else "prob_density_marks"] = model.calibration[0]
        return header | {"nr_class": 2, "rho": -function.intercepts}, coefficients, np.arange(len(function.support))
    order, sign, sigmoids = (
        model.class_order,
        -1 if len(rule.classes) == 2 else 1,
        model.calibration or np.zeros((2, 0)),
    )
    ours = LibsvmArrays(sign * coefficients, function.counts, sign * function.intercepts, *sigmoids)
    layout, rows = ours.rearranged(order)
    header |= {"nr_class": len(order), "rho": -layout.intercepts, "label": rule.classes[order], "nr_sv": layout.counts}
    if model.calibration:
        header |= {"probA": layout.slopes, "probB": layout.offsets}
    return header, layout.coefficients, rows


def read_libsvm_model(f: Any) -> Any:
    """Read a model file of svm-train's, as an estimator that predicts as svm-predict does.

    Index 1 is column 0, unless the file has an index 0. The file has no feature count, so X may have any width.
    Nor does it have C, nu or the like, which are left at their defaults.

    Parameters
    ----------
    f : path, file descriptor or open file
        `"-"` is standard input. gzip, bzip2 and xz are recognised by content.

    Returns
    -------
    SVC, NuSVC, OneClassSVM, SVR or NuSVR
        Fitted, and of the file's `svm_type`.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.io import read_libsvm_model, write_libsvm_model
    >>> write_libsvm_model(SVC().fit([[-1], [1]], [3, 7]), "svc.model")
    >>> read_libsvm_model("svc.model").predict([[0.9]]).tolist()
    [7]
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
        model._check_model()
    except ValueError as error:
        raise error if stream.name in str(error) else header.error(f"is inconsistent: {error}") from None
    return model


def _estimator(header: Header) -> Any:
    names = {kernel.libsvm_name: name for name, kernel in KERNELS.items() if kernel.libsvm_name}
    kind, name = TYPES[header.choice("svm_type", TYPES)], names[header.choice("kernel_type", names)]
    keys = KERNELS[name].parameters
    params = {key: header.count(key) if key == "degree" else float(header.numbers(key, 1)[0]) for key in keys}
    return getattr(fastsvm, kind)(kernel=name, **params, **{"probability": "probA" in header} if "SVC" in kind else {})


def _single_class(model: Any, header: Header) -> dict[str, Any]:
    if model._estimator_type != "classifier" or header.count("total_sv"):
        raise header.error("has nr_class 1, which is for a classifier with no support vectors")
    fitted = single_class(model, header.classes()[0], 1)
    return fitted | {"report_": [UNKNOWN]} | store_extras(Preprocessing(index_base=1, is_open=True))


def _expansion(model: Any, header: Header, lines: Lines, classes: int) -> dict[str, Any]:
    kernel = make_kernel(model.kernel, **{key: getattr(model, key) for key in KERNELS[model.kernel].parameters})
    coefficients, rows = lines.labels.reshape(-1, classes - 1).T, np.arange(len(lines.lengths))
    intercepts, counts, order = -header.numbers("rho", classes * (classes - 1) // 2), None, None
    fitted: dict[str, Any] = {"n_iter_": 0}
    if model._estimator_type == "classifier":
        labels, order = header.classes()
        (coefficients, counts, intercepts, *sigmoids), rows = _sorted_by_class(header, coefficients, intercepts, order)
        fitted = {"classes_": labels, "class_weight_": np.ones(classes), "probA_": sigmoids[0], "probB_": sigmoids[1]}
        fitted |= {"n_iter_": np.zeros(len(intercepts), np.int32), "margin_": np.full(len(intercepts), math.nan)}
    if isinstance(kernel, TiledKernel):
        shape = len(rows), lines.width(base := lines.apparent_base())
        terms = lines.matrix(base, shape[1])[rows], to_csr(coefficients), intercepts, rows.astype(np.int32)
    else:
        support, base = _serials(header, lines)[rows] - 1, None
        shape, terms = (int(support.max(initial=0)) + 1,) * 2, (None, coefficients.copy(), intercepts, support)
    function = KernelExpansion(kernel, *terms, counts)
    function = function._replace(normals=function.collapsed) if kernel.is_linear else function
    fitted |= store_extras(Preprocessing(index_base=base, is_open=True), order, _calibration(model, header))
    return fitted | store_svm(function) | {"shape_fit_": shape, "n_features_in_": shape[1]}


def _calibration(model: Any, header: Header) -> DensityMarks | LaplaceNoise | None:
    if model._estimator_type == "outlier_detector" and "prob_density_marks" in header:
        return DensityMarks(header.numbers("prob_density_marks", DENSITY_MARKS))
    is_known = model._estimator_type == "regressor" and "probA" in header
    return LaplaceNoise(float(header.numbers("probA", 1)[0])) if is_known else None


def _sorted_by_class(
    header: Header, coefficients: Floats, intercepts: Floats, order: Array
) -> tuple[LibsvmArrays, Array]:
    """LIBSVM lists classes as it met them, and ours are sorted. Of two, our second is the positive one."""
    counts, sign = header.numbers("nr_sv", len(order), whole=True).astype(np.int64), -1 if len(order) == 2 else 1
    if counts.min() < 0 or counts.sum() != coefficients.shape[1]:
        raise header.error("has an nr_sv that does not add up to total_sv")
    sigmoids = [header.numbers(key, len(intercepts) * ("probA" in header)) for key in ("probA", "probB")]
    layout, rows = LibsvmArrays(coefficients, counts, intercepts, *sigmoids).rearranged(np.argsort(order))
    return layout._replace(coefficients=sign * layout.coefficients, intercepts=sign * layout.intercepts), rows


def _serials(header: Header, lines: Lines) -> Array:
    serials = lines.values
    if (
        (lines.lengths != 1).any()
        or lines.indices.any()
        or ((serials % 1 != 0) | (serials < 1) | (serials > LARGEST_INDEX)).any()
    ):
        raise header.error("has a precomputed kernel, so each support vector must be 0:serial_number")
    return serials.astype(np.int32)
