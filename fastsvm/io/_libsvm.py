"""LIBSVM's text format for models."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.text import format_number
from fastsvm._estimators.base import require_own_labels, single_model_of
from fastsvm._estimators.given import single_class
from fastsvm._files import PathLike, replacing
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
from fastsvm.io._model_text import Dialect, Header, why_not_text
from fastsvm.io._streams import reading
from fastsvm.io._svmlight import LARGEST_INDEX as LARGEST_INDEX
from fastsvm.io._svmlight import Lines, text_of

# In the order of svm-train's -s and -t.
TYPES = {"c_svc": "SVC", "nu_svc": "NuSVC", "one_class": "OneClassSVM", "epsilon_svr": "SVR", "nu_svr": "NuSVR"}
KEYS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB prob_density_marks nr_sv"
LIBSVM = Dialect(keys=KEYS.split(), last_word="SV", body="support vectors", has_fixed_lines=False)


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
    require_own_labels(fitted, "LIBSVM's model format")
    function = _writable_function(fitted)
    header, coefficients, order = _describe(fitted, function)
    heads = [" ".join(map(format_number, row)) for row in coefficients.T.tolist()]
    with replacing(path) as file:
        file.write(LIBSVM.header_text(header))
        if function.vectors is None:
            serials = (function.support[order] + 1).tolist()
            file.writelines(f"{head} 0:{serial}\n".encode() for head, serial in zip(heads, serials, strict=True))
        else:
            base = 0 if fitted.preprocessing.index_base == 0 else 1
            file.writelines(_vector_lines(heads, function.vectors[order], base))


def _writable_function(model: Model) -> KernelExpansion:
    """The model's function. Raises ValueError if the format cannot hold the model."""
    function = model.function
    kernel = function.kernel
    if kernel.libsvm_name:
        lost = why_not_libsvm(model.kind, model.classes, model.preprocessing)
    else:
        lost = "a kernel function" if isinstance(kernel, Function) else f"the {kernel.name!r} kernel"
    if not lost and model.shares_vectors:
        lost = "a compressed model's vectors, which three or more classes share"
    if lost or not isinstance(function, KernelExpansion):
        raise ValueError(f"LIBSVM's model format cannot hold {lost}. Use a .fsvm file.")
    return function


def _vector_lines(heads: list[str], vectors: Data, base: int) -> Iterator[bytes]:
    """The support vectors as text. If the last feature is always 0, the first line says so, to keep the width."""
    blocks = text_of(heads, vectors, base)
    if heads and not to_dense(vectors[:, -1:]).any():
        last_index = vectors.shape[1] - 1 + base
        yield next(blocks).replace(b"\n", b" %d:0\n" % last_index, 1)
    yield from blocks


def _describe(model: Model, function: KernelExpansion) -> tuple[dict[str, Any], Floats, Array]:
    """The file's header, its coefficients, and the order of its support vectors."""
    kernel = function.kernel
    rule = model.rule
    coefficients = to_dense(function.coefficients)
    header = {name: getattr(kernel, name) for name in kernel.parameters}
    header["svm_type"] = next(name for name, kind in TYPES.items() if kind == model.kind)
    header["kernel_type"] = kernel.libsvm_name
    header["total_sv"] = len(function.support)
    if not isinstance(rule, OneVsOne) or function.counts is None:
        header |= {"nr_class": 2, "rho": -function.intercepts}
        if model.calibration:
            key = "probA" if isinstance(rule, Regression) else "prob_density_marks"
            header[key] = model.calibration[0]
        return header, coefficients, np.arange(len(function.support))
    order = model.class_order
    sign = _sign(len(order))
    slopes, offsets = model.calibration or np.zeros((2, 0))
    ours = LibsvmArrays(sign * coefficients, function.counts, sign * function.intercepts, slopes, offsets)
    layout, rows = ours.rearranged(order)
    header |= {"nr_class": len(order), "rho": -layout.intercepts, "label": rule.classes[order], "nr_sv": layout.counts}
    if model.calibration:
        header |= {"probA": layout.slopes, "probB": layout.offsets}
    return header, layout.coefficients, rows


def _sign(classes: int) -> int:
    """What turns our decision values into LIBSVM's, and back. Of two classes, its positive one is the first."""
    return -1 if classes == 2 else 1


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
        header.numbers("rho", _pair_count(classes))  # so that a wrong nr_class is caught before it sizes anything
        lines = header.body(max(classes - 1, 1))
    declared = header.count("total_sv")
    if len(lines.lengths) != declared:
        raise header.error(f"declares {declared} support vectors but has {len(lines.lengths)}")
    try:
        model = _estimator(header)
        fitted = _single_class(model, header) if classes == 1 else _attributes(model, header, lines, classes)
        model._adopt(fitted)
        model._check_model()
    except ValueError as error:
        if stream.name in str(error):
            raise error from None
        raise header.error(f"is inconsistent: {error}") from None
    return model


def _pair_count(classes: int) -> int:
    return classes * (classes - 1) // 2


def _estimator(header: Header) -> Any:
    """An unfitted estimator of the file's type, with its kernel."""
    kind = TYPES[header.choice("svm_type", TYPES)]
    our_names = {kernel.libsvm_name: name for name, kernel in KERNELS.items() if kernel.libsvm_name}
    name = our_names[header.choice("kernel_type", our_names)]
    params = {key: header.count(key) if key == "degree" else header.number(key) for key in KERNELS[name].parameters}
    if kind in ("SVC", "NuSVC"):
        params["probability"] = "probA" in header
    return getattr(fastsvm, kind)(kernel=name, **params)


def _single_class(model: Any, header: Header) -> dict[str, Any]:
    """The fitted attributes of a classifier that saw only one class."""
    if model._estimator_type != "classifier" or header.count("total_sv"):
        raise header.error("has nr_class 1, which is for a classifier with no support vectors")
    classes, _ = header.classes()
    fitted = single_class(model, classes, 1)
    return fitted | {"report_": [UNKNOWN]} | store_extras(Preprocessing(index_base=1, is_open=True))


def _attributes(model: Any, header: Header, lines: Lines, classes: int) -> dict[str, Any]:
    """The fitted attributes of a model that has support vectors."""
    kernel = make_kernel(model.kernel, **{key: getattr(model, key) for key in KERNELS[model.kernel].parameters})
    coefficients = lines.labels.reshape(-1, classes - 1).T
    intercepts = -header.numbers("rho", _pair_count(classes))
    if model._estimator_type == "classifier":
        labels, order = header.classes()
        layout, rows = _sorted_by_class(header, coefficients, intercepts, order)
        coefficients = layout.coefficients
        intercepts = layout.intercepts
        counts = layout.counts
        fitted = _classifier_attributes(labels, layout)
    else:
        order = None
        rows = np.arange(len(lines.lengths))
        counts = None
        fitted = {"n_iter_": 0}
    if isinstance(kernel, TiledKernel):
        base = lines.apparent_base()
        features = lines.width(base)
        shape = (len(rows), features)
        vectors = lines.matrix(base, features)[rows]
        function = KernelExpansion(kernel, vectors, to_csr(coefficients), intercepts, rows.astype(np.int32), counts)
    else:
        base = None
        support = _serials(header, lines)[rows] - 1
        features = int(support.max(initial=0)) + 1
        shape = (features, features)
        function = KernelExpansion(kernel, None, coefficients.copy(), intercepts, support, counts)
    if kernel.is_linear:
        function = function._replace(normals=function.collapsed)
    fitted |= store_extras(Preprocessing(index_base=base, is_open=True), order, _calibration(model, header))
    return fitted | store_svm(function) | {"shape_fit_": shape, "n_features_in_": features}


def _classifier_attributes(labels: Array, layout: LibsvmArrays) -> dict[str, Any]:
    pairs = len(layout.intercepts)
    return {
        "classes_": labels,
        "class_weight_": np.ones(len(labels)),
        "probA_": layout.slopes,
        "probB_": layout.offsets,
        "n_iter_": np.zeros(pairs, np.int32),
        "margin_": np.full(pairs, math.nan),
    }


def _calibration(model: Any, header: Header) -> DensityMarks | LaplaceNoise | None:
    if model._estimator_type == "outlier_detector" and "prob_density_marks" in header:
        return DensityMarks(header.numbers("prob_density_marks", DENSITY_MARKS))
    if model._estimator_type == "regressor" and "probA" in header:
        return LaplaceNoise(header.number("probA"))
    return None


def _sorted_by_class(
    header: Header, coefficients: Floats, intercepts: Floats, order: Array
) -> tuple[LibsvmArrays, Array]:
    """A classifier's arrays with its classes sorted and our signs, and the order of its support vectors.

    LIBSVM lists classes as it met them.
    """
    counts = header.numbers("nr_sv", len(order), whole=True).astype(np.int64)
    if counts.min() < 0 or counts.sum() != coefficients.shape[1]:
        raise header.error("has an nr_sv that does not add up to total_sv")
    sigmoids = len(intercepts) if "probA" in header else 0
    slopes = header.numbers("probA", sigmoids)
    offsets = header.numbers("probB", sigmoids)
    layout, rows = LibsvmArrays(coefficients, counts, intercepts, slopes, offsets).rearranged(np.argsort(order))
    sign = _sign(len(order))
    return layout._replace(coefficients=sign * layout.coefficients, intercepts=sign * layout.intercepts), rows


def _serials(header: Header, lines: Lines) -> Array:
    """With a precomputed kernel, each support vector's number among the training rows, from 1."""
    serials = lines.values
    has_only_index_0 = (lines.lengths == 1).all() and not lines.indices.any()
    is_serial = (serials % 1 == 0) & (serials >= 1) & (serials <= LARGEST_INDEX)
    if not (has_only_index_0 and is_serial.all()):
        raise header.error("has a precomputed kernel, so each support vector must be 0:serial_number")
    return serials.astype(np.int32)
