"""SVCCV and SVRCV give GridSearchCV's results."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.exceptions import ConvergenceWarning

import fastsvm
from fastsvm import SVC, SVCCV, SVR, SVRCV
from fastsvm._selection.folds import make_folds
from fastsvm.io import dump_svmlight_file, read_libsvm_model, to_onnx, write_libsvm_model
from tests.problems import assert_same_bits, blobs, noise, task

X, y = blobs(150, 5, 3)
WEIGHTS = np.random.default_rng(0).uniform(0.2, 3, 150)
GRID = {"C": [10, 0.1, 1], "gamma": [0.05, 0.5]}


def assert_as_grid_search(X, y, grid=GRID, kind=SVCCV, fit=None, cv=3, scoring=None, atol=1e-5, **params):
    plain = {SVCCV: SVC, SVRCV: SVR}[kind](tol=1e-8, **params)
    ours = kind(cv=cv, scoring=scoring, tol=1e-8, **params, **{name + "s": axis for name, axis in grid.items()})
    theirs = selection.GridSearchCV(plain, grid, cv=cv, scoring=scoring).fit(X, y, **fit or {})
    results = ours.fit(X, y, **fit or {}).cv_results_
    assert results.keys() == theirs.cv_results_.keys()
    for name in (name for name in results if name.endswith("_score")):
        np.testing.assert_allclose(results[name], theirs.cv_results_[name], atol=atol, err_msg=name)
    for name in ("best_params_", "best_index_", "n_splits_"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert results["params"] == theirs.cv_results_["params"]
    assert_same_bits(ours.best_estimator_, theirs.best_estimator_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "poly", "coef0": 1, "degree": 2},
        {"kernel": "linear", "grid": {"C": [0.01, 1]}},
        {"kernel": np.inner, "grid": {"C": [0.01, 1]}},
        {"scoring": "f1_macro"},
        {"scoring": lambda model, X, y: -np.abs(model.decision_function(X)).mean()},
        {"fit": {"sample_weight": WEIGHTS}},
        {"fit": {"sample_weight": WEIGHTS}, "scoring": "balanced_accuracy"},
        {"class_weight": "balanced", "cv": selection.ShuffleSplit(3, train_size=0.3, test_size=0.4, random_state=0)},
        {"cv": selection.GroupKFold(3), "fit": {"groups": np.arange(150) % 7}},
        {"cv": selection.TimeSeriesSplit(3)},
        {"cv": [(np.random.default_rng(0).integers(100, size=100), np.arange(100, 150))]},
    ],
)
def test_classifier(options):
    assert_as_grid_search(X, y, **options)


@pytest.mark.parametrize("container", [sparse.csr_array, np.float32, lambda X: pd.DataFrame(X, columns=list("abcde"))])
def test_containers(container):
    assert_as_grid_search(container(X), np.array(["z", "a", "m"])[y])


def test_balanced_weights_in_a_fold_that_lacks_a_class():
    order = np.argsort(y)
    assert_as_grid_search(X[order][20:], y[order][20:], cv=selection.KFold(3), class_weight="balanced")


def test_tiny_targets_give_the_scaled_search():
    targets = np.sin(X[:, 0]) / np.sin(X[:, 0]).std()
    plain, tiny = (SVRCV(Cs=2, gammas=2, epsilons=2).fit(X, unit * targets) for unit in (1, 1e-6))
    np.testing.assert_allclose(tiny.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"], atol=2e-3)
    np.testing.assert_allclose(1e6 * tiny.predict(X), plain.predict(X), atol=5e-3)


@pytest.mark.parametrize(
    ("kind", "scoring"),
    [
        (SVCCV, None),
        (SVCCV, "roc_auc"),
        (SVCCV, "f1"),
        (SVCCV, lambda model, X, y: len(model.support_)),
        (SVRCV, None),
        (SVRCV, "neg_mean_squared_error"),
        (SVRCV, "neg_mean_absolute_error"),
    ],
)
def test_score_is_what_the_search_maximised(kind, scoring):
    noisy = (np.random.default_rng(0).random(len(y)) < 0.2) ^ (y == 1)
    grids = {"Cs": [1], "gammas": [0.1]} | ({"epsilons": [0.1]} if kind is SVRCV else {})
    ours = kind(scoring=scoring, **grids)
    theirs = selection.GridSearchCV(kind._kind(), {name[:-1]: x for name, x in grids.items()}, scoring=scoring)
    found, wanted = (selection.cross_val_score(each, X, noisy.astype(int), cv=3) for each in (ours, theirs))
    np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_score_takes_weights():
    weights = np.arange(len(y)) % 3
    search = SVCCV(Cs=[1], gammas=[0.1], scoring="balanced_accuracy").fit(X, y)
    rows = np.repeat(np.arange(len(y)), weights)
    assert search.score(X + 1, y, weights) == pytest.approx(search.score(X[rows] + 1, y[rows]))


@pytest.mark.parametrize(
    "container", [np.asarray, list, pd.Categorical, lambda y: pd.Series(y, index=np.arange(len(y))[::-1], name="label")]
)
def test_a_scoring_function_gets_y_as_it_was_given(container):
    given = container(y.tolist())

    def targets_seen_by(search):
        seen = []

        def scoring(model, X, y):
            seen.append((type(y), list(y), list(y.index) if isinstance(y, pd.Series) else None))
            return 0.5

        search.set_params(scoring=scoring, cv=3, n_jobs=1).fit(X, given).score(X, given)
        return seen

    ours = targets_seen_by(SVCCV(Cs=[1], gammas=[0.1]))
    assert ours == targets_seen_by(selection.GridSearchCV(SVC(), {"C": [1]}))
    assert [kind for kind, _, _ in ours] == [type(given)] * 4


@pytest.mark.parametrize(("library", "container"), [("polars", "Series"), ("pyarrow", "array")])
def test_a_scoring_function_gets_other_libraries_columns(library, container):
    given = getattr(pytest.importorskip(library), container)(y)

    def scoring(model, X, y):
        assert type(y) is type(given)
        return model.score(X, y)

    found, wanted = (SVCCV(Cs=[1], gammas=[0.1], scoring=each).fit(X, given) for each in (scoring, None))
    assert found.best_score_ == wanted.best_score_


def test_precomputed():
    assert_as_grid_search(np.square(X @ X.T), y, {"C": [0.001, 0.1]}, kernel="precomputed")


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", "neg_mean_absolute_error"])
def test_regressor(scoring):
    grid = GRID | {"epsilon": [0.2, 0.02]}
    assert_as_grid_search(*task(SVR, 150), grid, SVRCV, {"sample_weight": WEIGHTS}, scoring=scoring)


@pytest.mark.parametrize("rows", [600, 5000])
def test_the_default_tolerance_on_both_sides_of_the_kept_block(rows):
    X, y = task(SVR, rows)
    grid = {"Cs": [0.1, 1, 30], "gammas": [0.3], "epsilons": [0.1]}
    expected = [selection.cross_val_score(SVR(C=C, gamma=0.3), X, y, cv=2).mean() for C in grid["Cs"]]
    np.testing.assert_allclose(SVRCV(**grid, cv=2).fit(X, y).cv_results_["mean_test_score"], expected, atol=2e-4)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.filterwarnings("ignore:The (smallest|least populated) class")
def test_folds_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, count = rng.integers(1 + seed % 5, size=rng.integers(40, 60)), int(rng.integers(2, 8))
    splitter = selection.StratifiedKFold(count) if seed % 5 else selection.KFold(count)
    for ours, theirs in zip(make_folds(count, None, labels, labels, None), splitter.split(labels, labels), strict=True):
        np.testing.assert_array_equal(np.concatenate(ours), np.concatenate(theirs))


def test_scores_do_not_depend_on_the_threads_or_the_cache():
    X, y = task(SVR, 1500)
    first, *others = (
        SVRCV(Cs=[1, 10], gammas=2, epsilons=1, cv=3, refit=False, **params).fit(X, y).cv_results_["mean_test_score"]
        for params in ({"n_jobs": 1}, {"n_jobs": 4}, {"cache_size": 0.01})
    )
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.parametrize(("kind", "kernel"), [(SVCCV, "rbf"), (SVCCV, "linear"), (SVRCV, "rbf")])
def test_the_default_grid_follows_the_scale_of_the_data(kind, kernel):
    X, y = task(kind, 90)
    plain, scaled = (
        kind(kernel=kernel, cv=2, tol=1e-5).fit(scale * X + shift, y if kind is SVCCV else scale * y)
        for scale, shift in ((1, 0), (1e3, 1e5))
    )
    np.testing.assert_allclose(*(search.cv_results_["mean_test_score"] for search in (plain, scaled)), atol=0.012)
    assert plain.best_score_ > 0.6


def test_halving_drops_candidates_and_finds_a_good_one():
    X, y = blobs(4200, 4, 3, spread=0.7)
    grid = {"Cs": [0.001, 0.01, 0.1, 1, 10], "gammas": [1e-4, 0.01, 0.3, 30], "cv": 3}
    full, halved = (SVCCV(**grid, halving=halving).fit(X, y) for halving in (False, True))
    sizes, counts = np.unique(halved.cv_results_["n_resources"], return_counts=True)
    assert (counts.tolist(), sizes[-1]) == ([13, 4, 3], 2800)
    assert halved.best_score_ == pytest.approx(full.cv_results_["mean_test_score"][halved.best_index_], abs=1e-3)
    assert halved.best_score_ > full.best_score_ - 0.005
    assert (np.diff(halved.cv_results_["n_resources"][np.argsort(halved.cv_results_["rank_test_score"])]) <= 0).all()
    labels = [text.get_text() for text in fastsvm.plot.search_heatmap(halved, ax=Figure().add_subplot()).texts]
    assert (len(labels), sum(label.startswith("(") for label in labels)) == (20, 17)


def test_probabilities_reach_the_scorer_and_the_model():
    search = SVCCV(Cs=[1e-3, 1], gammas=[0.2], scoring="neg_log_loss", probability=True, random_state=0).fit(X, y)
    assert -1 < search.best_score_ < 0
    np.testing.assert_array_equal(search.predict_proba(X), search.best_estimator_.predict_proba(X))
    assert not hasattr(SVCCV(), "predict_proba")


def test_a_search_is_saved_and_exported_as_its_model(tmp_path):
    search = SVCCV(Cs=2, gammas=range(1, 3), cv=selection.KFold(2), scoring=lambda *_: 0.5).fit(X, y)
    fastsvm.save(search, tmp_path / "model.fsvm")
    write_libsvm_model(search, tmp_path / "model")
    for copy in (loaded := fastsvm.load(tmp_path / "model.fsvm"), read_libsvm_model(tmp_path / "model")):
        np.testing.assert_array_equal(copy.predict(X), search.predict(X))
    assert (loaded.cv, loaded.scoring, loaded.cv_results_["params"]) == (None, None, search.cv_results_["params"])
    assert to_onnx(search) == to_onnx(search.best_estimator_)


def support_vectors(model, X, y):
    return len(model.support_)


def saved_and_loaded(search, folder):
    fastsvm.save(search, folder / "model.fsvm")
    return fastsvm.load(folder / "model.fsvm")


@pytest.mark.parametrize("kind", [SVCCV, SVRCV])
def test_a_loaded_search_does_not_score_without_its_function(kind, tmp_path):
    search = kind(Cs=1, gammas=1, cv=2, scoring=support_vectors).fit(X, y)
    loaded = saved_and_loaded(search, tmp_path)
    for copy in (loaded, pickle.loads(pickle.dumps(loaded)), saved_and_loaded(loaded, tmp_path)):
        with pytest.raises(ValueError, match=r"scored by a function.*set_params\(scoring="):
            copy.set_params(n_jobs=1).score(X, y)
    assert search.score(X, y) == len(search.best_estimator_.support_)
    assert loaded.set_params(scoring=support_vectors).score(X, y) == search.score(X, y)


@pytest.mark.parametrize(
    "mend", [lambda s: s.set_params(scoring=None), lambda s: setattr(s, "scoring", "accuracy"), lambda s: s.fit(X, y)]
)
def test_a_loaded_search_scores_by_accuracy_once_that_is_chosen(mend, tmp_path):
    loaded = saved_and_loaded(SVCCV(Cs=1, gammas=1, cv=2, scoring=support_vectors).fit(X, y), tmp_path)
    mend(loaded)
    for copy in (loaded, saved_and_loaded(loaded, tmp_path)):
        assert copy.score(X, y) == copy.best_estimator_.score(X, y)


def test_without_a_refit_there_is_no_model():
    search = SVCCV(Cs=1, gammas=1).fit(X, y).set_params(refit=False).fit(X, y)
    with pytest.raises(AttributeError, match="refit=False"):
        search.predict(X)


def test_unconverged_folds_warn_once_and_the_bar_fills(capsys):
    with pytest.warns(ConvergenceWarning, match="in 4 of 4 problems") as caught:
        SVCCV(Cs=[1, 2], gammas=1, cv=2, max_iter=3, refit=False, verbose=True).fit(*noise(100))
    assert len(caught) == 1
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("params", "fit", "message"),
    [
        ({"Cs": []}, {}, "'Cs' parameter"),
        ({"Cs": [1, np.inf]}, {}, "'Cs' parameter"),
        ({"gammas": "scale"}, {}, "'gammas' parameter"),
        ({"cv": 1}, {}, "'cv' parameter"),
        ({"cv": 51}, {}, "more folds than there are rows in any class"),
        ({"cv": iter([])}, {}, "no folds"),
        ({"cv": [([0, 999], [1])]}, {}, "below 150"),
        ({"cv": [(np.flatnonzero(y == 0), [1])]}, {}, "Fold 0 would train on 1 class"),
        ({"scoring": ["accuracy"]}, {}, "'scoring' parameter"),
        ({"scoring": lambda *_: {"a": 1}}, {}, "one number"),
        ({"cv": [1, 2]}, {}, "pairs of non-empty"),
        ({"cv": selection.KFold}, {}, "'cv' parameter"),
        ({"scoring": "neg_log_loss"}, {}, "needs probability=True"),
        ({"scoring": lambda *_: np.nan}, {}, "Every candidate's score is NaN"),
        ({}, {"groups": y}, "GroupKFold"),
    ],
)
def test_mistakes(params, fit, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**params).fit(X, y, **fit)


def test_scikit_learn_is_not_imported():
    code = "import sys, fastsvm; fastsvm.SVCCV().fit([[0], [1]] * 5, [0, 1] * 5); exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("flags", "figure"), [("-c 0.1,10 -g 0.01,1", "accuracy"), ("-s 3 -p 0.1 --halving", None)])
def test_tune(run, flags, figure):
    dump_svmlight_file(X, y, "data", zero_based=False)
    found = json.loads(run(f"tune {flags} -v 3 --plot grid.png --json data").out)
    best = run(f"tune {flags} -v 3 data again").out.splitlines()[-1].removeprefix("Best: ").partition(",")[0]
    run(f"train {'-s 3' * (not figure)} {best} data plain")
    assert Path("plain").read_bytes() == Path("again").read_bytes() == Path("data.model").read_bytes()
    assert Path("grid.png").read_bytes().startswith(b"\x89PNG")
    if figure:
        assert json.loads(run(f"train {best} -v 3 --json data").out)[figure] == pytest.approx(found["best_score"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-s 1", "-s 0 or -s 3"),
        ("-c 1,-1", "-c: "),
        ("-v 1", "at least 2"),
        ("--plot a.b", "a.b"),
        ("--plot m.png -- data m.png", "of its own"),
    ],
)
def test_tune_refuses(run, flags, message):
    dump_svmlight_file(X, y, "data", zero_based=False)
    assert message in run(f"tune {flags}" + " data" * ("data" not in flags), fails=True).err


@pytest.mark.parametrize("kind", [SVCCV, SVRCV])
def test_a_list_of_kernels_gives_each_its_own_search(kind, tmp_path):
    X, y = blobs(90, 4, spread=3.0)
    options = {"Cs": 2, "gammas": 2, "cv": 3, "tol": 1e-7}
    kernels = ["rbf", "laplacian", "linear"]
    search = kind(kernel=kernels, **options).fit(X, y)
    apart = {kernel: kind(kernel=kernel, **options).fit(X, y).cv_results_ for kernel in kernels}
    results = search.cv_results_
    assert results["params"] == [each | {"kernel": name} for name, own in apart.items() for each in own["params"]]
    scores = np.concatenate([own["mean_test_score"] for own in apart.values()])
    np.testing.assert_allclose(results["mean_test_score"], scores, atol=1e-6)
    np.testing.assert_array_equal(np.isnan(results["param_gamma"]), results["param_kernel"] == "linear")
    assert search.best_estimator_.kernel == search.best_params_["kernel"]
    fastsvm.save(search, tmp_path / "m.fsvm")
    np.testing.assert_array_equal(fastsvm.load(tmp_path / "m.fsvm").predict(X), search.predict(X))


@pytest.mark.parametrize(
    ("kernels", "message"),
    [([], "a list of the named"), (["rbf", "precomputed"], "a list of the named"), (["rbf", "chi2"], "Negative")],
)
def test_a_list_of_kernels_that_cannot_be_searched(kernels, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(kernel=kernels).fit(*blobs(60, 4))
