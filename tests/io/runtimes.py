"""Runs an exported model: a graph in onnxruntime, and a header through the C compiler. And a model that tests each."""

import ctypes
import re
import subprocess

import numpy as np
import pytest

from fastsvm import QuantileSVR
from fastsvm._predict.plan import Planner
from tests.problems import noise

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wvla", "-Werror", "-O1", "-fPIC", "-shared"]
TYPES = {"double ": ctypes.c_double, "const char *": ctypes.c_char_p, "int ": ctypes.c_int, "void ": None}


class Compiled:
    """The functions that the header's first comment lists."""

    def __init__(self, header, folder):
        (folder / "model.h").write_text(header, "ascii")
        self.kinds = {name: kind for kind, name in re.findall(r"^ \* (\w.*?)model_(\w+)\(", header, re.M)}
        pointers = [f"void (*const {name})(void) = (void (*)(void))model_{name};\n" for name in self.kinds]
        (folder / "use.c").write_text('#include "model.h"\n#include "model.h"\n' + "".join(pointers))
        self.path = folder / f"use{len(list(folder.iterdir()))}.so"
        subprocess.run(["cc", "-std=c99", *STRICT, folder / "use.c", "-o", self.path, "-lm"], check=True)
        self.library, self.counts = ctypes.CDLL(self.path), dict(re.findall(r"#define MODEL_(\w+) (\d+)", header))

    def __call__(self, name, *arguments):
        function = ctypes.cast(ctypes.c_void_p.in_dll(self.library, name), ctypes.CFUNCTYPE(TYPES[self.kinds[name]]))
        result = function(*(ctypes.c_void_p(x.ctypes.data) if isinstance(x, np.ndarray) else x for x in arguments))
        return result.decode() if isinstance(result, bytes) else result

    def filled(self, name, count, rows):
        results = np.zeros((len(rows), int(self.counts[count])))
        for row, into in zip(rows, results, strict=True):
            self(name, row, into)
        return results


def run_graph(proto, **inputs):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # starting more takes longer than these graphs do
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, inputs)


def crossing_quantiles():
    """A model whose quantiles are out of order, and rows at which its curves cross."""
    X, _ = noise(80, 3)
    model = QuantileSVR(quantile=[0.6, 0.4, 0.5], C=10).fit(X[:, :2], X[:, 2])
    rows = 2 * noise(100, 2, seed=1)[0]
    unsorted = Planner(model._model_function()).values(rows)
    assert not np.allclose(unsorted, model.predict(rows))
    return model, rows
