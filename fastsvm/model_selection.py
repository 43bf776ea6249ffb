"""scikit-learn's three functions of cross-validation, with its results, but with folds that share their work.

What they cannot speed up goes to scikit-learn's. So does any job in which a fit or a scorer fails, so that its errors
and its `error_score` are what is seen. docs/selection.md describes the routes.
"""

import inspect
from collections.abc import Callable, Iterator
from numbers import Integral, Number
from typing import Any

import numpy as np

from fastsvm._runtime.arrays import Array, Floats, Indices, to_dense
from fastsvm._runtime.optional import optional
from fastsvm._selection.folds import Declined, declining
from fastsvm._selection.job import Fit, Job
from fastsvm._selection.scores import FoldScorer, pick, row_score

__all__ = ["cross_val_predict", "cross_val_score", "permutation_test_score"]

_METHODS = ("predict", "decision_function", "predict_proba", "predict_log_proba")
_USUAL_FOLDS = 5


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
        by_row = row_score(job, scoring) if _leaves_one_out(splitter) else None
        if by_row and (predicted := job.left_out(job.y, "predict")) is not None:
            return np.asarray(by_row(job.y, predicted), np.float64)
        scorer = FoldScorer(job, scoring)
        count = _count_splits(splitter, X, y, groups)
        return np.array(job.map(lambda fit, split: scorer(fit, job.y, y, split), splits, count, count))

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
        if _leaves_one_out(splitter) and (answers := job.left_out(targets, method)) is not None:
            return answers

        def answer(fit: Fit, split: Any) -> tuple[Indices, Array]:
            train, test = map(job.rows, split)
            model, held = fit(targets, train, test)
            if not np.array_equal(test, split[1]) or len(getattr(model, "classes_", ())) < classes:
                raise Declined  # scikit-learn refuses masks, and fills in a missing class's column
            with declining():
                return test, getattr(model, method)(held)

        count = _count_splits(splitter, X, y, groups)
        found = job.map(answer, splits, count, count)
        tests, parts = map(np.concatenate, zip(*found, strict=True))
        if not np.array_equal(np.sort(tests), np.arange(len(targets))):
            raise Declined
        return np.asarray(parts[tests.argsort()])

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
        scorer = FoldScorer(job, scoring)
        with declining():
            random = optional("sklearn.utils", "sklearn").check_random_state(random_state)

        def shuffles() -> Iterator[tuple[Any, list[Any]]]:
            for count in range(1 + n_permutations):
                targets = pick(y, _shuffled(len(job.y), groups, random)) if count else y
                yield targets, list(splitter.split(X, targets, groups=groups))

        def mean_score(fit: Fit, shuffle: tuple[Any, list[Any]]) -> float:
            targets, splits = shuffle
            return float(np.mean([scorer(fit, to_dense(targets), targets, split) for split in splits]))

        fits = (1 + n_permutations) * _count_splits(splitter, X, y, groups)
        scores = np.array(job.map(mean_score, shuffles(), 1 + n_permutations, fits))
        return scores[0], scores[1:], (np.sum(scores[1:] >= scores[0]) + 1.0) / (n_permutations + 1)

    result: tuple[float, Floats, float] = _run("permutation_test_score", test, locals())
    return result


def _run(name: str, ours: Callable[[Job, Any, Any, Any], Any], given: dict[str, Any]) -> Any:
    """`given` are the public function's locals. If we decline, random states are put back for scikit-learn."""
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
    with declining():
        X, y, groups = optional("sklearn.utils", "sklearn").indexable(*map(arguments.get, ("X", "y", "groups")))
        splitter = check_cv(arguments["cv"], y, classifier=job.estimator._estimator_type == "classifier")
    if splits_once and not type(splitter).__module__.startswith("sklearn."):  # it might not give the same folds twice
        splitter = check_cv(splitter.split(X, y, groups=groups))
    arguments["cv"] = splitter
    return job, splitter, X, y


def _are_usual(arguments: dict[str, Any]) -> bool:
    """Anything else is for scikit-learn to act on, or to refuse."""
    n_jobs, verbose, error_score = arguments["n_jobs"], arguments["verbose"], arguments.get("error_score", 0)
    has_workers = n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)
    has_error_score = isinstance(error_score, Number) or (isinstance(error_score, str) and error_score == "raise")
    has_level = isinstance(verbose, int | np.integer) and verbose >= 0
    return bool(has_workers and has_error_score and has_level and "params" not in arguments)


def _leaves_one_out(splitter: Any) -> bool:
    return type(splitter) is optional("sklearn.model_selection", "sklearn").LeaveOneOut


def _count_splits(splitter: Any, X: Any, y: Any, groups: Any) -> int:
    """An estimate, for the cost model and the progress bar. Only scikit-learn's splitters are asked."""
    if not type(splitter).__module__.startswith("sklearn."):
        return _USUAL_FOLDS
    with declining():
        return max(1, int(splitter.get_n_splits(X, y, groups)))


def _numbered(y: Array) -> tuple[Indices, int]:
    """The labels as 0, 1, 2 and so on, and their count. scikit-learn fits those for any method but `predict`."""
    if y.ndim > 1:
        raise Declined
    with declining():
        encoder = optional("sklearn.preprocessing", "sklearn").LabelEncoder()
        return encoder.fit_transform(y), len(encoder.classes_)


def _shuffled(rows: int, groups: Any, random: np.random.RandomState) -> Indices:
    """It draws what scikit-learn draws, so that one seed gives the same shuffles."""
    groups = np.zeros(rows) if groups is None else np.asarray(groups)
    order = np.arange(rows)
    for members in (np.flatnonzero(groups == group) for group in np.unique(groups)):
        order[members] = random.permutation(members)
    return order
