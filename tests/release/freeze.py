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
import pandas as pd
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
    sets = (X > -0.3)[:60]
    fastsvm.io.dump_svmlight_file(X[:60], sets, "sets.svm", zero_based=False, multilabel=True)
    command("train classes.svm libsvm.model")
    command("scale -s saved.range constant.svm")


def write_sales():
    """A table with dates, times, text and gaps: as a European spreadsheet saves it, and with types, as Parquet."""
    rows = np.arange(len(X))
    moments = pd.Timestamp("2021-03-15") + pd.to_timedelta((X[:, 0] * 9e5).round(), "min")
    table = pd.DataFrame({"order": [f"A-{row}" for row in rows], "day": moments.normalize(), "hour": moments.time})
    table["day"] = table["day"].mask(rows % 13 == 6)
    table["region"] = pd.Series(np.array(["Nord", "Süd", "Ost West"])[rows % 3]).mask(rows % 10 == 4)
    table["member"] = X[:, 1] > 0.2
    table["weight"] = pd.Series(2.5 + X[:, 2]).round(2).mask(rows % 9 == 2)
    table["price"] = (1500 + 700 * TARGETS).round(2)
    table["paid"] = np.where(X[:, 0] + X[:, 2] > 0, "ja", "nein")
    for name, part in (("sales", table[:90]), ("new_sales", table[90:].iloc[:, ::-1])):
        part.to_csv(f"{name}.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
        typed = part.assign(seen=moments[part.index], wait=pd.to_timedelta(part.index % 4 * 9, "h"))
        typed.to_parquet(f"{name}.parquet", index=False)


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


def write_fitted(name, kind, params, rows, y):
    model = getattr(fastsvm, kind)(**params).fit(rows, y)
    fastsvm.save(model, f"fitted_{name}.fsvm")
    Path(f"fitted_{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    np.savetxt(f"fitted_{name}.txt", answers(model, rows[:30] + 0.125), "%.12g")


def write_checkpoint(name, kind, params, rows, y):
    make = getattr(fastsvm, kind)
    whole = make(**params).fit(rows, y, WEIGHTS)
    np.savetxt(f"checkpoint_{name}.txt", answers(whole, rows[:30] + 0.125), "%.12g")

    def halfway(news):
        return news.problem == news.n_problems - 1 and news.iterations > whole.report_[-1].iterations / 2

    with warnings.catch_warnings(action="ignore"):
        make(**params, checkpoint=f"{name}.checkpoint", callback=halfway).fit(rows, y, WEIGHTS)


def results_of_commands():
    results = {}
    for flags, data, predicting in cases.TRAIN_AND_PREDICT:
        command(f"train {flags} {data} m.fsvm")
        command(f"predict {predicting} {data} m.fsvm out")
        results[flags] = Path("out").read_text()
    results |= {line: command(line) for line in cases.PRINTING}
    for name in ("m.fsvm", "out", "ranges", "scores.png", "picture.png", "picture.svg", "exported"):
        os.remove(name)
    return results


def describe_interface():
    fitted = {
        name: interface.attributes_of(getattr(fastsvm, kind)(**params).fit(rows, y))
        for name, (kind, params, rows, y) in (make_fixtures.CASES | cases.FITTED).items()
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
    write_sales()
    write_stored_models()
    write_pickles()
    for name, case in cases.FITTED.items():
        write_fitted(name, *case)
    for name, case in cases.CHECKPOINTS.items():
        write_checkpoint(name, *case)
    write_json("promises.json", describe_interface() | {"results": results_of_commands()})
