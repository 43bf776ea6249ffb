"""LIBSVM's text format for models."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

import fastsvm
from fastsvm._core.svmlight import Parser, format_number
from fastsvm._estimators.base import Estimator
from fastsvm._estimators.intake import DENSITY_MARKS, Intake, intake_of, vote_order
from fastsvm._estimators.state import Fields
from fastsvm._files import PathLike, replacing
from fastsvm._solve.kernel import Kernel
from fastsvm._solve.pairs import Layout
from fastsvm._solve.report import HISTORY, Report
from fastsvm._types import Array, Data, Floats, to_csr, to_dense
from fastsvm.io._streams import Stream, reading
from fastsvm.io._svmlight import Lines, parse_blocks, text_of

# In the order of svm-train's -s and -t.
TYPES = {"c_svc": "SVC", "nu_svc": "NuSVC", "one_class": "OneClassSVM", "epsilon_svr": "SVR", "nu_svr": "NuSVR"}
KERNELS = {"linear": "linear", "polynomial": "poly", "rbf": "rbf", "sigmoid": "sigmoid", "precomputed": "precomputed"}
PARAMETERS = {"poly": ("degree", "gamma", "coef0"), "rbf": ("gamma",), "sigmoid": ("gamma", "coef0")}
KEYS = (
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "probA",
    "probB",
    "prob_density_marks",
    "nr_sv",
)
LARGEST_INDEX = 100_000_000
UNKNOWN = Report(False, "unknown", math.nan, math.nan, math.nan, math.nan, 0, 0.0, 0, np.zeros(0, HISTORY))


def why_not_libsvm(kind: str, kernel: Any, classes: Array | None, intake: Intake) -> str | None:
    """What LIBSVM's format cannot hold of such a model, if anything."""
    if kind not in TYPES.values():
        return f"a {kind}"
    if callable(kernel):
        return "a kernel function"
    if classes is not None and not (classes.dtype.kind in "biuf" and np.abs(classes.astype(float)).max() < 2**31):
        return "labels other than whole numbers of 32 bits"
    if "factors" in intake:
        return "stored scaling"
    return "the encoding of text columns" if any(column["categories"] for column in intake.get("columns", [])) else None


def write_libsvm_model(model: Any, path: PathLike) -> None:
    """Write a fitted SVC, NuSVC, OneClassSVM, SVR or NuSVR for svm-predict, atomically. Column 0 is index 1."""
    model = model._predictor() if isinstance(model, Estimator) else model
    kind, intake = type(model).__name__, intake_of(model)
    kernel, classes = vars(model).get("_kernel", {}).get("name"), getattr(model, "classes_", None)
    if lost := why_not_libsvm(kind, kernel, classes, intake):
        raise ValueError(f"LIBSVM's model format cannot hold {lost}. Use a .fsvm file.")
    header, coefficients, order = _describe(model, intake)
    heads = [" ".join(map(format_number, row)) for row in coefficients.T.tolist()]
    with replacing(path) as file:
        file.write("".join(f"{key} {_words(header[key])}\n" for key in KEYS if key in header).encode() + b"SV\n")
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


def _words(value: Any) -> str:
    return value if isinstance(value, str) else " ".join(map(format_number, np.ravel(value).astype(float)))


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
    ours = Layout(
        sign * to_dense(model.dual_coef_), model.n_support_, sign * model.intercept_, model.probA_, model.probB_
    )
    layout, rows = ours.rearranged(order)
    header |= {
        "nr_class": len(order),
        "rho": -layout.intercepts,
        "label": model.classes_[order],
        "nr_sv": layout.counts,
    }
    if len(layout.slopes):
        header |= {"probA": layout.slopes, "probB": layout.offsets}
    return header, layout.coefficients, rows


def read_libsvm_model(f: Any) -> Any:
    """The estimator in a model file of svm-train's. It predicts as svm-predict does.

    Index 1 is column 0, unless the file has an index 0. The file has no feature count, so X may have
    any width. Nor does it have C, nu or the like, which are left at their defaults.
    """
    with reading(f) as stream:
        header, line, blocks = _read_header(stream)
        classes = int(header.numbers("nr_class", 1, whole=True)[0])
        if classes < 2:
            raise header.error(f"has nr_class {classes}, and a model needs two classes or more")
        header.numbers("rho", classes * (classes - 1) // 2)
        lines = Lines.join(parse_blocks(stream.name, blocks, Parser(classes - 1, LARGEST_INDEX, True, line)))
    if len(lines.lengths) != (declared := int(header.numbers("total_sv", 1, whole=True)[0])):
        raise header.error(f"declares {declared} support vectors but has {len(lines.lengths)}")
    try:
        return _build(header, lines, classes)
    except ValueError as error:
        raise error if stream.name in str(error) else header.error(f"is inconsistent: {error}") from None


class _Header:
    def __init__(self, name: str) -> None:
        self.name, self.words = name, dict[str, list[str]]()

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.name} is damaged, or is not a LIBSVM model: it {problem}.")

    def choice(self, key: str, choices: dict[str, str]) -> str:
        if (word := " ".join(self.words.get(key, []))) not in choices:
            raise self.error(f"has {key} {word[:40]!r}, which is not one of {', '.join(choices)}")
        return choices[word]

    def numbers(self, key: str, count: int, whole: bool = False) -> Floats:
        try:
            values = np.array(self.words.get(key, []), np.float64)
        except ValueError:
            values = np.full(1, math.nan)
        if (
            len(values) != count
            or not np.isfinite(values).all()
            or (whole and ((values % 1).any() or np.abs(values).max() >= 2**31))
        ):
            raise self.error(f"needs {count} {'whole' if whole else 'finite'} number(s) after {key}")
        return values


def _read_header(stream: Stream) -> tuple[_Header, int, Iterator[bytes]]:
    """Also the number of the first support vector's line, and the blocks from there on."""
    header, blocks, number = _Header(stream.name), _complete_blocks(stream), 1
    for block in blocks:
        for line in re.finditer(rb"([^\r\n]*)(\r\n|\r|\n)", block):
            number, (key, *words) = number + 1, line[1].decode(errors="replace").split() or [""]
            if key == "SV":
                return header, number, chain(filter(None, [block[line.end() :]]), blocks)
            if key and (key not in KEYS or key in header.words):
                raise header.error(f"has the unknown or repeated word {key[:40]!r} on line {number - 1}")
            header.words[key] = words
    raise header.error("ends before its support vectors")


def _complete_blocks(stream: Stream) -> Iterator[bytes]:
    """A file that is cut within its last line would otherwise read as a slightly different model."""
    yield from stream.blocks()
    if stream.lacks_last_break:
        raise _Header(stream.name).error("seems cut short, because its last line has no line break")


def _build(header: _Header, lines: Lines, classes: int) -> Any:
    kind, name = header.choice("svm_type", TYPES), header.choice("kernel_type", KERNELS)
    params: dict[str, Any] = {
        key: float(header.numbers(key, 1, key == "degree")[0]) for key in PARAMETERS.get(name, ())
    }
    params |= {"degree": int(params["degree"])} if name == "poly" else {}
    model, intake = getattr(fastsvm, kind)(kernel=name, **params), Intake(is_open=True)
    coefficients = lines.labels.reshape(-1, classes - 1).T
    intercepts = -header.numbers("rho", classes * (classes - 1) // 2)
    fitted: dict[str, Any] = {"n_support_": np.array([len(lines.lengths)], np.int32), "n_iter_": 0}
    rows = np.arange(len(lines.lengths))
    if kind.endswith("SVC"):
        coefficients, intercepts, rows, fitted = _classes(header, coefficients, intercepts, intake)
        model.probability = len(fitted["probA_"]) > 0
    elif kind == "OneClassSVM" and "prob_density_marks" in header.words:
        intake["density_marks"] = header.numbers("prob_density_marks", DENSITY_MARKS)
    elif "probA" in header.words:
        intake["laplace_scale"] = float(header.numbers("probA", 1)[0])
    support, vectors, shape = _vectors(header, lines, name, rows, intake)
    fitted |= {"support_": support, "support_vectors_": vectors, "shape_fit_": shape, "n_features_in_": shape[1]}
    fitted["dual_coef_"] = coefficients.copy() if name == "precomputed" else to_csr(coefficients)
    fitted |= {"intercept_": intercepts, "fit_status_": 0, "report_": [UNKNOWN] * len(intercepts), "_intake_": intake}
    model._adopt(fitted | {"_kernel": Kernel(name, **params)._asdict(), "_basis": None})
    if name == "linear":
        weights = model._weights()
        model._basis = to_csr((weights.values, (weights.columns, weights.rows)), shape=(len(intercepts), len(rows)))
        model._basis = _sparse_product(model._basis, vectors)
    model._check_model(Fields(vars(model)))
    return model


def _sparse_product(A: Data, B: Data) -> Data:
    """Over B's used columns only: scipy's product takes memory for every column."""
    used, places = np.unique(B.indices, return_inverse=True)
    product = A @ to_csr((B.data, places, B.indptr), shape=(B.shape[0], max(len(used), 1)))
    product.sort_indices()
    return to_csr((product.data, used[product.indices], product.indptr), shape=(A.shape[0], B.shape[1]))


def _classes(
    header: _Header, coefficients: Floats, intercepts: Floats, intake: Intake
) -> tuple[Floats, Floats, Array, dict[str, Any]]:
    """LIBSVM lists classes as it met them. Ours are sorted, and remember that order for ties."""
    count = len(coefficients) + 1
    labels, counts = (header.numbers(key, count, whole=True).astype(np.int64) for key in ("label", "nr_sv"))
    if len(set(labels.tolist())) < count or counts.min() < 0 or counts.sum() != coefficients.shape[1]:
        raise header.error("repeats a label, or has an nr_sv that does not add up to total_sv")
    sigmoids = [header.numbers(key, len(intercepts) * ("probA" in header.words)) for key in ("probA", "probB")]
    layout, rows = Layout(coefficients, counts, intercepts, *sigmoids).rearranged(by_label := np.argsort(labels))
    intake["vote_order"], sign = np.argsort(by_label), -1 if count == 2 else 1
    fitted = {
        "classes_": labels[by_label],
        "class_weight_": np.ones(count),
        "n_support_": layout.counts.astype(np.int32),
        "n_iter_": np.zeros(len(intercepts), np.int32),
        "margin_": np.full(len(intercepts), math.nan),
        "probA_": layout.slopes,
        "probB_": layout.offsets,
    }
    return sign * layout.coefficients, sign * layout.intercepts, rows, fitted


def _vectors(
    header: _Header, lines: Lines, kernel: str, rows: Array, intake: Intake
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
