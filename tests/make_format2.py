"""Writes the missing models of format 2, one for each reason that it has: `python -m tests.make_format2`."""

import io
import pickle
import tempfile
from pathlib import Path

import numpy as np

import fastsvm
from fastsvm._cli import main
from fastsvm.io import read_liblinear_model, read_libsvm_model
from tests.make_fixtures import FIXTURES

QUERIES = np.array([[1.0, 400], [-1, 0], [0, 0]])
LABELS = [[1, 0], [0, 1], [0, 0]]
LINEAR = b"solver_type L2R_LR\nnr_class 2\nlabel 2 5\nnr_feature 1\nbias -1\nw\n0.5\n"
SINGLE = b"svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 1\ntotal_sv 0\nrho\nlabel 3\nnr_sv 0\nSV\n"


def with_a_constant_feature():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data").write_text("1 1:1 2:5\n-1 1:0.2 2:5\n")
        main(["train", "-q", "--scale", f"{folder}/data", f"{folder}/m.fsvm"])
        return fastsvm.load(f"{folder}/m.fsvm")


def with_strings():
    model = fastsvm.SVC().fit(QUERIES[:2], [0, 1])
    model.classes_ = np.array(["elm", "épicéa"], "T")
    return model


def without_normals():
    model = fastsvm.SVC(kernel="linear").fit(QUERIES, [4, 5, 6])
    model._basis = None
    return model


def with_dates():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "data.csv").write_text("day,size,y\n1970-01-02,400,1\n1969-12-31,0,2\n1970-01-01,0,2\n")
        main(["train", "-q", f"{folder}/data.csv", f"{folder}/m.fsvm"])
        return fastsvm.load(f"{folder}/m.fsvm")


# The name of the file: how to make the model, and what it predicts for the queries.
CASES = {
    "constant_feature": (with_a_constant_feature, [1, -1, -1]),
    "from_liblinear": (lambda: read_liblinear_model(io.BytesIO(LINEAR)), [2, 5, 5]),
    "single_class": (lambda: read_libsvm_model(io.BytesIO(SINGLE)), [3, 3, 3]),
    "without_normals": (without_normals, [4, 5, 6]),
    "strings": (with_strings, ["elm", "épicéa", "épicéa"]),
    "dates": (with_dates, [1, 2, 2]),
    "tanimoto": (lambda: fastsvm.SVC(kernel="tanimoto", C=10).fit(QUERIES, [4, 5, 6]), [4, 5, 6]),
    "multilabel": (lambda: fastsvm.SVC(gamma=1, C=10).fit(QUERIES, LABELS), LABELS),
    "linear_multilabel": (lambda: fastsvm.LinearSVC(C=100).fit(QUERIES, LABELS), LABELS),
    "targets": (lambda: fastsvm.SVR(epsilon=1).fit(QUERIES, LABELS), [[0.5, 0.5]] * 3),
    "quantiles": (lambda: fastsvm.QuantileSVR(quantile=[0.2, 0.8]).fit(QUERIES, [3, 3, 3]), [[3, 3]] * 3),
    "sphere": (lambda: fastsvm.SVDD(kernel="linear", nu=0.1).fit([[0, 2], [0, -2]]), [-1, 1, 1]),
}

if __name__ == "__main__":
    for name, (make, _) in CASES.items():
        if not (path := FIXTURES / "format2" / f"{name}.fsvm").exists():
            fastsvm.save(model := make(), path)
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
