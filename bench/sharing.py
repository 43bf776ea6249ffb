"""Domain kernels, several outputs, shared folds and Shapley values: `python -m bench.sharing [PART ...]`."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from sklearn import datasets, model_selection, svm
from sklearn.metrics import pairwise
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastsvm
from bench.everyday import unhandicap
from bench.race import print_heading, print_row
from bench.workloads import WORKLOADS, Split, Workload
from fastsvm.explain import shapley_values

Result = TypeVar("Result")
SAMPLED_FOLDS = 20  # scikit-learn's time for more is scaled from so many


def timed(job: Callable[[], Result], rounds: int = 1) -> tuple[float, Result]:
    best = np.inf
    for _ in range(rounds):
        began, result = time.perf_counter(), job()
        best = min(best, time.perf_counter() - began)
    return best, result


def row(title: str, ours: float, theirs: float, *more: str) -> None:
    print_row([title, f"{ours:.3g}", f"{theirs:.3g}", f"**{theirs / ours:.1f}x**", *more])


def tanimoto(A: Any, B: Any) -> Any:
    """A float32 matrix product is exact on bits, and quicker than RDKit's own loop."""
    is_square, A = A is B, np.float32(A)
    dots = A @ (A if is_square else np.float32(B)).T
    return np.divide(dots, A.sum(axis=1)[:, None] + B.sum(axis=1, dtype=np.float32) - dots, dtype=np.float64)


def minmax(A: Any, B: Any) -> Any:
    apart, sums = pairwise.pairwise_distances(A, B, "manhattan", n_jobs=-1), A.sum(axis=1)[:, None] + B.sum(axis=1)
    sums += apart
    apart /= sums
    return np.subtract(1, np.multiply(apart, 2, apart), apart)


def kernels() -> None:
    X, y, X_test, y_test = WORKLOADS["adult"].load()
    scaler = MinMaxScaler(clip=True).fit(X[:20_000])
    adult = Split(scaler.transform(X[:20_000]), y[:20_000], scaler.transform(X_test[:5000]), y_test[:5000])
    grams = {
        name: partial(pairwise.pairwise_kernels, metric=name, n_jobs=-1, gamma=0.1) for name in ("laplacian", "chi2")
    }
    print_heading("kernel and step", "fastsvm s", "Gram matrix and scikit-learn s", "ratio", "accuracies")
    for name, gram in (grams | {"cosine": pairwise.cosine_similarity, "minmax": minmax, "tanimoto": tanimoto}).items():
        race_kernel(name, gram, Workload("molecules", "SVC").load() if name == "tanimoto" else adult)


def race_kernel(name: str, gram: Callable[[Any, Any], Any], data: Split) -> None:
    X, y, X_test, y_test = data
    fit, ours = timed(lambda: fastsvm.SVC(kernel=name, gamma=0.1).fit(X, y), 2)
    their_fit, theirs = timed(lambda: svm.SVC(kernel="precomputed", cache_size=2000).fit(gram(X, X), y))
    predict, score = timed(lambda: ours.score(X_test, y_test))
    their_predict, their_score = timed(lambda: theirs.score(gram(X_test, X), y_test))
    row(f"{name}, fit", fit, their_fit, "")
    row(f"{name}, predict", predict, their_predict, f"{score:.4f}, {their_score:.4f}")


def outputs() -> None:
    images, (letters, names, *_) = WORKLOADS["fashion"].load().X[:8000], WORKLOADS["letter"].load()
    lower = images[:, 392 + 28 * 3 + 4 :][:, :20]
    print_heading("job", "one model s", "a loop s", "ratio", "predictions' ratio")
    race_outputs("SVR, 20 pixels from half of 8,000 images", fastsvm.SVR, images[:, :392], lower)
    race_outputs("SVC, the same as 20 labels", fastsvm.SVC, images[:, :392], lower > np.median(lower, axis=0))
    race_outputs("SVC, 20 of 15,000 letters", fastsvm.SVC, letters, names[:, None] == np.unique(names)[:20])


def race_outputs(title: str, kind: Any, X: Any, Y: Any) -> None:
    fit, model = timed(lambda: kind().fit(X, Y), 2)
    loop, models = timed(lambda: [kind().fit(X, y) for y in Y.T], 2)
    ratio = timed(lambda: [each.predict(X[:4000]) for each in models])[0] / timed(lambda: model.predict(X[:4000]))[0]
    row(title, fit, loop, f"**{ratio:.1f}x**")


def folds() -> None:
    X, y = np.random.default_rng(0).normal(size=(200, 20_000)), np.arange(200) % 2
    print_heading("job", "fastsvm s", "scikit-learn s", "ratio")
    ours = timed(
        lambda: fastsvm.model_selection.permutation_test_score(fastsvm.SVC(kernel="linear"), X, y, n_permutations=1000)
    )
    theirs = timed(lambda: model_selection.permutation_test_score(svm.SVC(kernel="linear"), X, y, n_permutations=3))
    row("1,000 permutations of 5 folds, 200 x 20,000", ours[0], theirs[0] * 1001 / 4)
    for name, kind, scoring in (
        ("adult", "SVC", None),
        ("letter", "SVC", None),
        ("diamonds", "SVR", "neg_mean_squared_error"),
    ):
        race_leaving_out(name, kind, scoring)


def race_leaving_out(name: str, kind: str, scoring: str | None) -> None:
    (X, y), cv = (each[:2000] for each in WORKLOADS[name].load()[:2]), model_selection.LeaveOneOut()
    ours = timed(
        lambda: fastsvm.model_selection.cross_val_score(getattr(fastsvm, kind)(), X, y, cv=cv, scoring=scoring), 2
    )
    some = list(cv.split(X))[:SAMPLED_FOLDS]
    theirs = timed(lambda: model_selection.cross_val_score(getattr(svm, kind)(), X, y, cv=some, scoring=scoring))
    np.testing.assert_allclose(ours[1][:SAMPLED_FOLDS], theirs[1], atol=0.01)
    row(f"Leave-one-out, {kind} on 2,000 rows of {name}", ours[0], theirs[0] * len(X) / SAMPLED_FOLDS)


def shapley() -> None:
    import shap

    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    model, theirs = fastsvm.SVC().fit(X, y), shap.KernelExplainer(svm.SVC().fit(X, y).decision_function, X[-100:])
    ours, sampled = (
        timed(lambda: shapley_values(model, X[:10], X[-100:]), 2),
        timed(lambda: theirs.shap_values(X[:10], l1_reg=False, silent=True)),
    )
    print_heading("job", "fastsvm s", "KernelExplainer s", "ratio", "largest difference")
    row("10 rows of 30 features, background of 100", ours[0], sampled[0], f"{np.abs(ours[1] - sampled[1]).max():.2g}")


if __name__ == "__main__":
    unhandicap()
    for part in sys.argv[1:] or ["kernels", "outputs", "folds", "shapley"]:
        {"kernels": kernels, "outputs": outputs, "folds": folds, "shapley": shapley}[part]()
        print()
