"""scikit-learn's three functions of cross-validation, with its results, but with folds that share their work.

What they cannot speed up goes to scikit-learn's. So does any job in which a fit or a scorer fails, so that its errors
and its `error_score` are what is seen. docs/selection.md describes the routes.
"""

import inspect
from collections.abc import Callable, Iterator
from numbers import Integral, Number
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices
from fastsvm._runtime.optional import optional
from fastsvm._selection.declining import Declined, declining
from fastsvm._selection.engine import Fitted
from fastsvm._selection.folds import USUAL_FOLDS, Fold
from fastsvm._selection.job import Job
from fastsvm._selection.scorers import SklearnScorer, pick, row_score

__all__ = ["cross_val_predict", "cross_val_score", "permutation_test_score"]

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Any = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: Any = np.nan,
) -> Floats:
    """The score on each fold, of a model that is trained on the other rows.

    Parameters
    ----------
    estimator : estimator
        Any of scikit-learn's kind. It is cloned, and never fitted itself.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square matrix.
    y : array-like of shape (n_samples,), optional
        Their labels or targets.
    groups : array-like of shape (n_samples,), optional
        For a splitter such as `GroupKFold`.
    scoring : str or callable, optional
        The default is the estimator's `score`. A function of your own may look into the model, so with one
        scikit-learn does the job.
    cv : int, splitter or iterable, optional
        The default is five folds, stratified for classes.
    n_jobs : int, optional
        How many fits run at once. By default one does, with the estimator's own threads.
    verbose : int, default=0
        Show progress.
    params : dict, optional
        Arguments for `fit`, such as `sample_weight`. With any, scikit-learn does the job.
    pre_dispatch : int or str, default="2*n_jobs"
        For a job that scikit-learn does. It has no effect on ours, whose threads share the data.
    error_score : float or "raise", default=numpy.nan
        The score of a fold whose fit or scorer fails.

    Returns
    -------
    ndarray of shape (n_splits,)
        The scores.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import cross_val_score
    >>> cross_val_score(SVC(), [[0], [1], [2], [7], [8], [9]], [0, 0, 0, 1, 1, 1], cv=3).tolist()
    [1.0, 1.0, 1.0]
    """

    def score(job: Job, splitter: Any, X: Any, y: Any) -> Floats:
        splits = splitter.split(X, y, groups=groups)  # on any route, since it may warn
        by_row = row_score(scoring, job.y, job.is_classifier) if _leaves_one_out(splitter) else None
        if by_row:
            predicted = job.left_out(job.y, "predict")
            if predicted is not None:
                return np.asarray(by_row(job.y, predicted), np.float64)
        scorer = SklearnScorer(estimator, scoring)
        folds = ((job.fold(split), y) for split in splits)
        return np.array(job.run(folds, scorer, _count_splits(splitter, X, y, groups)))

    return np.asarray(_run("cross_val_score", score, locals()))


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Any = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's prediction, from the model that did not see its fold.

    Parameters
    ----------
    estimator : estimator
        Any of scikit-learn's kind. It is cloned, and never fitted itself.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square matrix.
    y : array-like of shape (n_samples,), optional
        Their labels or targets.
    groups : array-like of shape (n_samples,), optional
        For a splitter such as `GroupKFold`.
    cv : int, splitter or iterable, optional
        The default is five folds, stratified for classes.
    n_jobs : int, optional
        How many fits run at once. By default one does, with the estimator's own threads.
    verbose : int, default=0
        Show progress.
    params : dict, optional
        Arguments for `fit`, such as `sample_weight`. With any, scikit-learn does the job.
    pre_dispatch : int or str, default="2*n_jobs"
        For a job that scikit-learn does. It has no effect on ours, whose threads share the data.
    method : str, default="predict"
        Or `"decision_function"`, `"predict_proba"` or `"predict_log_proba"`.

    Returns
    -------
    ndarray
        That method's results, in the order of the rows.

    Examples
    --------
    >>> from sklearn.model_selection import LeaveOneOut
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import cross_val_predict
    >>> cross_val_predict(SVC(), [[0], [1], [2], [7], [8], [9]], list("aaabbb"), cv=LeaveOneOut()).tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    def predict(job: Job, splitter: Any, X: Any, y: Any) -> Array:
        if method not in _METHODS or not hasattr(estimator, method):
            raise Declined
        splits = splitter.split(X, y, groups=groups)  # on any route, since it may warn
        targets, classes = (job.y, 0) if method == "predict" else _numbered(job.y)
        if _leaves_one_out(splitter):
            answers = job.left_out(targets, method)
            if answers is not None:
                return answers

        def folds() -> Iterator[tuple[Fold, Array]]:
            for split in splits:
                fold = job.fold(split)
                if not np.array_equal(fold.test, split[1]):  # scikit-learn refuses masks
                    raise Declined
                yield fold, targets

        def answer(fitted: Fitted) -> tuple[Indices, Array]:
            if len(getattr(fitted.model, "classes_", ())) < classes:  # scikit-learn fills in the missing columns
                raise Declined
            with declining():
                return fitted.fold.test, getattr(fitted.model, method)(fitted.held_out)

        found = job.run(folds(), answer, _count_splits(splitter, X, y, groups))
        return _in_order_of_rows(found, len(targets))

    return _run("cross_val_predict", predict, locals())


def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: Any = None,
) -> tuple[float, Floats, float]:
    """How often shuffled targets cross-validate as well as the true ones.

    Parameters
    ----------
    estimator : estimator
        Any of scikit-learn's kind. It is cloned, and never fitted itself.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square matrix.
    y : array-like of shape (n_samples,)
        Their labels or targets.
    groups : array-like of shape (n_samples,), optional
        For a splitter such as `GroupKFold`. Targets are then shuffled only within a group.
    cv : int, splitter or iterable, optional
        The default is five folds, stratified for classes.
    n_permutations : int, default=100
        How many shuffles.
    n_jobs : int, optional
        How many fits run at once. By default one does, with the estimator's own threads.
    random_state : int, numpy RandomState or None, default=0
        Seeds the shuffles, which are scikit-learn's.
    verbose : int, default=0
        Show progress.
    scoring : str or callable, optional
        The default is the estimator's `score`. A function of your own may look into the model, so with one
        scikit-learn does the job.
    params : dict, optional
        Arguments for `fit`, such as `sample_weight`. With any, scikit-learn does the job.

    Returns
    -------
    score : float
        The mean over the folds, with the true targets.
    permutation_scores : ndarray of shape (n_permutations,)
        The same for each shuffle.
    pvalue : float
        The share of all these scores that are at least the first.

    Examples
    --------
    >>> from fastsvm import SVC
    >>> from fastsvm.model_selection import permutation_test_score
    >>> score, _, p = permutation_test_score(SVC(), [[x] for x in range(30)], [0] * 15 + [1] * 15, n_permutations=99)
    >>> float(p)
    0.01
    """

    def test(job: Job, splitter: Any, X: Any, y: Any) -> tuple[float, Floats, float]:
        if not (isinstance(n_permutations, Integral) and n_permutations > 0):
            raise Declined
        scorer = SklearnScorer(estimator, scoring)
        with declining():
            random = optional("sklearn.utils", "sklearn").check_random_state(random_state)

        folds_by_round = []  # the true targets have the first round, and each shuffle another

        def folds() -> Iterator[tuple[Fold, Any]]:
            for number in range(1 + n_permutations):
                targets = pick(y, _shuffled(len(job.y), groups, random)) if number else y
                splits = list(splitter.split(X, targets, groups=groups))
                folds_by_round.append(len(splits))
                for split in splits:
                    yield job.fold(split), targets

        fits = (1 + n_permutations) * _count_splits(splitter, X, y, groups)
        fold_scores = job.run(folds(), scorer, fits)
        rounds = np.split(np.array(fold_scores), np.cumsum(folds_by_round)[:-1])
        scores = np.array([each.mean() for each in rounds])
        as_good = np.sum(scores[1:] >= scores[0])
        return scores[0], scores[1:], (as_good + 1.0) / (n_permutations + 1)

    result: tuple[float, Floats, float] = _run("permutation_test_score", test, locals())
    return result


def _run(name: str, ours: Callable[[Job, Any, Any, Any], Any], given: dict[str, Any]) -> Any:
    """Run our version of a public function, or if that declines, scikit-learn's, with the random states put back.

    `given` are the public function's locals.
    """
    arguments = {key: given[key] for key in inspect.signature(globals()[name]).parameters}
    if not arguments["params"]:
        del arguments["params"]  # an older permutation_test_score lacks it
    sources = [arguments.get("random_state"), getattr(arguments["cv"], "random_state", None), np.random.mtrand._rand]
    states = [(each, each.get_state()) for each in sources if isinstance(each, np.random.RandomState)]
    try:
        return ours(*_prepare(arguments, splits_once=name != "permutation_test_score"))
    except Declined:
        for random, state in states:
            random.set_state(state)
    return getattr(optional("sklearn.model_selection", "sklearn"), name)(**arguments)


def _prepare(arguments: dict[str, Any], splits_once: bool) -> tuple[Job, Any, Any, Any]:
    """The job, the splitter, X and y. `cv` becomes a splitter that scikit-learn can use again after us."""
    if not _are_usual(arguments) or optional("sklearn", "sklearn").get_config()["enable_metadata_routing"]:
        raise Declined
    job = Job(arguments["estimator"], arguments["X"], arguments["y"], arguments["n_jobs"], arguments["verbose"])
    check_cv = optional("sklearn.model_selection", "sklearn").check_cv
    indexable = optional("sklearn.utils", "sklearn").indexable
    with declining():
        X, y, groups = indexable(arguments["X"], arguments["y"], arguments["groups"])
        splitter = check_cv(arguments["cv"], y, classifier=job.is_classifier)
    if splits_once and not type(splitter).__module__.startswith("sklearn."):  # it might not give the same folds twice
        splitter = check_cv(splitter.split(X, y, groups=groups))
    arguments["cv"] = splitter
    return job, splitter, X, y


def _are_usual(arguments: dict[str, Any]) -> bool:
    """Are the minor arguments of the usual kinds? Any others are for scikit-learn to act on, or to refuse."""
    n_jobs = arguments["n_jobs"]
    verbose = arguments["verbose"]
    error_score = arguments.get("error_score", 0)
    has_workers = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    has_error_score = isinstance(error_score, Number) or (isinstance(error_score, str) and error_score == "raise")
    has_level = isinstance(verbose, int | np.integer) and verbose >= 0
    return bool(has_workers and has_error_score and has_level and "params" not in arguments)


def _leaves_one_out(splitter: Any) -> bool:
    return type(splitter) is optional("sklearn.model_selection", "sklearn").LeaveOneOut


def _count_splits(splitter: Any, X: Any, y: Any, groups: Any) -> int:
    """About how many folds there are, for the cost model and the bar. Only scikit-learn's splitters are asked."""
    if not type(splitter).__module__.startswith("sklearn."):
        return USUAL_FOLDS
    with declining():
        return max(1, int(splitter.get_n_splits(X, y, groups)))


def _numbered(y: Array) -> tuple[Indices, int]:
    """The labels as 0, 1, 2 and so on, and their count. scikit-learn fits those for any method but `predict`."""
    if y.ndim > 1:
        raise Declined
    with declining():
        encoder = optional("sklearn.preprocessing", "sklearn").LabelEncoder()
        return encoder.fit_transform(y), len(encoder.classes_)


def _in_order_of_rows(found: list[tuple[Indices, Array]], rows: int) -> Array:
    """Join the folds' test rows and answers. scikit-learn refuses folds that do not test each row once."""
    tested = np.concatenate([test for test, _ in found])
    answers = np.concatenate([answers for _, answers in found])
    if not np.array_equal(np.sort(tested), np.arange(rows)):
        raise Declined
    return np.asarray(answers[tested.argsort()])


def _shuffled(rows: int, groups: Any, random: np.random.RandomState) -> Indices:
    """A shuffle within each group. It draws what scikit-learn draws, so that one seed gives the same shuffles."""
    groups = np.zeros(rows) if groups is None else np.asarray(groups)
    order = np.arange(rows)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        order[members] = random.permutation(members)
    return order
