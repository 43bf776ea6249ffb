"""Coverage-guided fuzzing of the parsers, with atheris: `make fuzz`.

A parser may accept its input or raise ValueError. A model that it accepts must then be able to predict.
"""

import io
import json
import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["fastsvm"]):
    import fastsvm
    from fastsvm._model_file import read_archive
    from fastsvm.io import dump_svmlight_file, load_svmlight_file, read_libsvm_model, read_table, write_libsvm_model

X = np.sin(np.arange(24.0) ** 2).reshape(8, 3).round(2)
y = np.arange(8) % 3
SAVED = sorted(Path(__file__).with_name("fixtures").glob("*/*.fsvm"))
ARCHIVES = [{name: zipfile.ZipFile(path).read(name) for name in zipfile.ZipFile(path).namelist()} for path in SAVED]


def use(model):
    if getattr(model, "n_features_in_", 99) < 99:
        model.predict(np.ones((2, model.n_features_in_)))


def svmlight(data):
    for multilabel in (False, True):
        with suppress(ValueError):
            load_svmlight_file(io.BytesIO(data), multilabel=multilabel, query_id=True)[0].check_format()


def libsvm(data):
    use(read_libsvm_model(io.BytesIO(data)))


def fsvm(data):
    """The input replaces one member of a real model, so that mutations get past the zip's checksums."""
    members, file = dict(ARCHIVES[data[0] % len(ARCHIVES)]), io.BytesIO()
    members[list(members)[data[1] % len(members)]] = data[2:]
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    use(read_archive(file, "the input"))


def table(data):
    read_table(io.BytesIO(data), impute=True)


def seeds(target, folder):
    if target is fsvm:
        for number, members in enumerate(ARCHIVES):
            for place, (name, content) in enumerate(members.items()):
                is_json = name.endswith(".json")
                yield bytes([number, place]) + (json.dumps(json.loads(content)).encode() if is_json else content)
    elif target is libsvm:
        for model in (fastsvm.SVC(probability=True), fastsvm.NuSVR(kernel="poly"), fastsvm.OneClassSVM()):
            write_libsvm_model(model.fit(X, y), folder / "model")
            yield (folder / "model").read_bytes()
    elif target is table:
        yield from (b'a;b;c\n1,5;"x\ny";3\n2;z;?\n4;z;1\n', b"1,2,3\r\n4,5,6\r\n")
        yield from (b"1,4 2:0.5 7:1\n 3:1\n", b"@relation r\n@attribute a real\n@data\n1,\xe9\n")
        np.save(file := io.BytesIO(), np.zeros(2, [("\u540d", "f4", 2), ("t", "U2"), ("y", "u8")]))
        yield file.getvalue()
    else:
        dump_svmlight_file(X, y, file := io.BytesIO(), query_id=y, comment="seed")
        yield from (file.getvalue(), b"1,2 3:1e-310 7:.5E+3 # x\r\n")


def main(name, *flags):
    target = {each.__name__: each for each in (svmlight, libsvm, fsvm, table)}[name]
    warnings.simplefilter("ignore")

    def try_input(data):
        with suppress(ValueError):
            target(data.ljust(2))

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(target, Path(corpus))):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([name, corpus, *flags], try_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
