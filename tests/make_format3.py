"""Writes the files of tests/fixtures/format3 that are not there yet: `python -m tests.make_format3`."""

import pickle

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import FixedThresholdClassifier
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


LINE = np.linspace(-2, 2, 600)[:, None]
THIRDS = np.digitize(LINE[:, 0], [-0.7, 0.7])
PLACES = [[-1.5], [0.0], [1.5]]


def predictions(model):
    return model.predict(PLACES)


def compressed(model, y):
    return fastsvm.compress(model.fit(LINE, y), LINE, n_vectors=3)


# The name of the file: how to make the model, how to use it, and what that gives.
CASES = {
    "encoder": (lambda: fastsvm.TableEncoder().fit(RECORDS), lambda model: model.transform(QUERY), [[1, -1, 0, 1, 1]]),
    "pipeline": (pipeline, lambda model: model.predict(QUERY), [6 / 13]),
    "budget_svc": (lambda: fastsvm.BudgetSVC(n_vectors=5, probability=True).fit(LINE, THIRDS), predictions, [0, 1, 2]),
    "budget_svr": (
        lambda: fastsvm.BudgetSVR(n_vectors=12, C=100, epsilon=0).fit(LINE, LINE[:, 0] ** 2),
        predictions,
        [2.25, 0, 2.25],
    ),
    "compressed_svc": (lambda: compressed(fastsvm.SVC(probability=True), THIRDS), predictions, [0, 1, 2]),
    "compressed_svdd": (
        lambda: compressed(fastsvm.SVDD(kernel="poly", degree=2, coef0=1), None),
        lambda model: model.predict([[-1.9], [0.8], [1.9]]),
        [-1, 1, -1],
    ),
    "threshold": (
        lambda: fastsvm.from_sklearn(
            FixedThresholdClassifier(fastsvm.SVC(probability=True), threshold=0.9, pos_label=0).fit(LINE, THIRDS // 2)
        ),
        lambda model: model.predict([[0.0], [0.69], [1.5]]),
        [0, 1, 1],
    ),
    "class_sigmoids": (
        lambda: fastsvm.from_sklearn(CalibratedClassifierCV(fastsvm.SVC(), ensemble=False).fit(LINE, THIRDS)),
        lambda model: model.predict_proba(PLACES).argmax(axis=1),
        [0, 1, 2],
    ),
}

if __name__ == "__main__":
    for name, (make, *_) in CASES.items():
        path = FIXTURES / "format3" / f"{name}.fsvm"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            model = make()
            fastsvm.save(model, path)
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
