"""Writes a release's fixtures: `python -m tests.release.freeze FOLDER`, with that release installed.

They stand for users' files and programs, so an existing folder is never rewritten.
"""

import json
import os
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import sklearn

import fastsvm
from tests import make_fixtures
from tests.make_fixtures import answers
from tests.release import cases, interface
from tests.release.cases import CODES, FRAME, LABELS, TARGETS, WEIGHTS, X


def command(line):
    words = [sys.executable, "-m", "fastsvm", *line.split()]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def write_data():
    rows = np.arange(len(X))
    table = FRAME.assign(soil=np.array(["clay", "loam", "peat", "sablé"])[rows % 4], plot=rows % 5, tree=LABELS)
    table = table.assign(id=[f"T{row}" for row in rows], length=40_000 + 1000 * X[:, 0])
    table = table.assign(width=table["width"].mask(rows % 7 == 3), soil=table["soil"].mask(rows % 11 == 5))
    table.to_csv("trees.csv", index=False)
    table.iloc[:30, ::-1].assign(length=table["length"] + 300).to_csv("new_trees.csv", index=False)
    np.savetxt("bare.csv", np.c_[X, TARGETS][:40], "%g", ",")
    for name, matrix, y in (
        ("classes", X, CODES),
        ("targets", X[:40], TARGETS[:40]),
        ("constant", np.c_[X[:40], np.full(40, 0.25)], TARGETS[:40]),
        ("moved", np.c_[X[:30] + 0.125, X[30:60, 0]].round(3), CODES[:30]),
    ):
        fastsvm.io.dump_svmlight_file(matrix, y, f"{name}.svm", zero_based=False)
    command("train classes.svm libsvm.model")
    command("scale -s saved.range constant.svm")


def write_stored_models():
    for name, (making, using) in cases.STORED.items():
        command(f"{making} {name}.fsvm")
        command(f"predict {using} {name}.fsvm {name}.txt")


def write_pickles():
    with sklearn.config_context(enable_metadata_routing=True):
        model = fastsvm.SGDClassifier(random_state=0).set_fit_request(sample_weight="cost", coef_init=False)
        model.set_score_request(sample_weight=True).set_partial_fit_request(classes=True)
    models = {"routed": model.fit(FRAME, LABELS, sample_weight=WEIGHTS)}
    fastsvm.save(model, "routed.fsvm")
    for kind, (params, y) in cases.DASK.items():
        models[f"dask_{kind}"] = getattr(fastsvm.dask, kind)(**params).fit(FRAME, y)
    for name, model in models.items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        np.savetxt(f"{name}.txt", answers(model, FRAME[:30]), "%.12g")


def write_checkpoint(kind, params, y):
    make, params = getattr(fastsvm, kind), params | cases.SETTLED
    whole = make(**params).fit(X, y, WEIGHTS)
    np.savetxt(f"checkpoint_{kind}.txt", answers(whole, X[:30] + 0.125), "%.12g")

    def halfway(news):
        return news.problem == news.n_problems - 1 and news.iterations > whole.report_[-1].iterations / 2

    with warnings.catch_warnings(action="ignore"):
        make(**params, checkpoint=f"{kind}.checkpoint", callback=halfway).fit(X, y, WEIGHTS)


def results_of_commands():
    results = {}
    for flags, data, predicting in cases.TRAIN_AND_PREDICT:
        command(f"train {flags} {data} m.fsvm")
        command(f"predict {predicting} {data} m.fsvm out")
        results[flags] = Path("out").read_text()
    results |= {line: command(line) for line in cases.PRINTING}
    for name in ("m.fsvm", "out", "ranges", "scores.png", "picture.png", "picture.svg"):
        os.remove(name)
    return results


def describe_interface():
    fitted = {
        name: interface.attributes_of(getattr(fastsvm, kind)(**params).fit(rows, y))
        for name, (kind, params, rows, y) in make_fixtures.CASES.items()
    }
    names = re.search(r"\{(.*?)\}", interface.help_of())[1].split(",")
    flags = {name: interface.flags_of(name) for name in names} | {"": interface.flags_of()}
    return {"signatures": interface.signatures(), "attributes": fitted, "flags": flags}


def write_json(name, sections):
    """An entry to a line."""
    lines = (",\n".join(f" {json.dumps(k)}: {json.dumps(x)}" for k, x in part.items()) for part in sections.values())
    body = ",\n".join(f'"{title}": {{\n{text}\n}}' for title, text in zip(sections, lines, strict=True))
    Path(name).write_text(f"{{\n{body}\n}}\n")


if __name__ == "__main__":
    os.mkdir(sys.argv[1])
    os.chdir(sys.argv[1])
    write_data()
    write_stored_models()
    write_pickles()
    for kind, case in cases.CHECKPOINTS.items():
        write_checkpoint(kind, *case)
    write_json("promises.json", describe_interface() | {"results": results_of_commands()})
