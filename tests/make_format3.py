"""Writes the files of tests/fixtures/format3 that are not there yet: `python -m tests.make_format3`."""

import pickle

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import fastsvm
from tests.make_fixtures import FIXTURES

RECORDS = [
    {"price": f"${k % 2}", "born": f"2{k % 2}/03/1955", "wait": f"PT{2 * (k % 2)}H", "plan": "pro" if k % 2 else None}
    for k in range(20)
]
QUERY = [{"price": "$1", "born": "20/03/55", "wait": "0 days 01:00:00", "plan": None}]


def pipeline():
    steps = make_pipeline(fastsvm.TableEncoder(), MaxAbsScaler(), fastsvm.SVR(kernel="linear", epsilon=0, tol=1e-9))
    return fastsvm.from_sklearn(steps.fit(RECORDS, [k % 2 for k in range(20)]))


# The name of the file: how to make the model, how to use it, and what that gives.
CASES = {
    "encoder": (lambda: fastsvm.TableEncoder().fit(RECORDS), lambda model: model.transform(QUERY), [[1, -1, 0, 1, 1]]),
    "pipeline": (pipeline, lambda model: model.predict(QUERY), [6 / 13]),
}

if __name__ == "__main__":
    for name, (make, *_) in CASES.items():
        path = FIXTURES / "format3" / f"{name}.fsvm"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            model = make()
            fastsvm.save(model, path)
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
