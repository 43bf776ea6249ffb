"""fastsvm tune. An SVCCV or SVRCV chooses the candidates and sums up their scores, whatever the solver."""

from argparse import Namespace
from typing import Any

import numpy as np

import fastsvm
from fastsvm._cli import advice
from fastsvm._cli.arguments import C_SVC, EPSILON_SVR
from fastsvm._cli.cross_validation import search_route
from fastsvm._cli.destination import destination
from fastsvm._cli.fitting import fit_and_write
from fastsvm._cli.loading import load
from fastsvm._cli.models import AXES, FLAGS, choose, explain_flags, gamma_for, make_model
from fastsvm._cli.overwriting import PICTURE
from fastsvm._cli.paths import require_replaceable
from fastsvm._cli.results import advise, show
from fastsvm._cli.training_set import Prepared, TrainingSet
from fastsvm._estimators.protocol import defaults_of
from fastsvm._runtime.arrays import Array
from fastsvm._search.results import edges_of
from fastsvm._selection.folds import shuffled_folds
from fastsvm._selection.scorers import FoldScorer

WIDENINGS = 4


def tune(options: Namespace) -> None:
    if options.type not in (C_SVC, EPSILON_SVR):
        raise ValueError("tune searches over C, so it needs -s 0 or -s 3.")
    grid = {name + "s": getattr(options, flag) for name, flag in AXES.items() if getattr(options, flag)}
    vars(options).update(cost=1.0, gamma=None, epsilon=0.1, nu=0.5, max_time=None, checkpoint=None)  # as in `train`
    if options.plot:
        from fastsvm._plot.files import new_figure, save_figure
        from fastsvm.plot import search_heatmap

        require_replaceable(options.plot, PICTURE, options.data)
        figure = new_figure(options.plot)
    data = load(options)
    whole = data.whole()
    place = destination(options, whole.outline)
    search = _search(data, whole, grid)
    if not (options.quiet or options.json):
        print(*_table(search), sep="\n", flush=True)
    advise(options, advice.on_edges(edges_of(search.cv_results_), FLAGS))
    # `data` holds these same options, and the last fit reads them from there.
    vars(options).update({AXES[name]: value for name, value in search.best_params_.items()})
    trained = fit_and_write(data, whole, place)
    if options.plot:
        search_heatmap(search, ax=figure.add_subplot())
        save_figure(figure, options.plot)
    found = {"best_params": search.best_params_, "best_score": search.best_score_, "cv_results": search.cv_results_}
    show(options, trained.figures | found, [_best_line(options, search)])


def _search(data: TrainingSet, whole: Prepared, grid: dict[str, list[Any]]) -> Any:
    """The fitted search."""
    options = data.options
    gammas = grid.get("gammas", [])
    named = {word: gamma_for(options, word, whole.X) for word in gammas if isinstance(word, str)}
    if named:
        grid = grid | {"gammas": [named.get(gamma, gamma) for gamma in gammas]}
    search = _make_search(options, whole, grid)
    if options.solver == "kernel":
        _tighten_tolerance(options, search, whole.y)
    has_mixed_weights = "balanced" in options.weight and len(options.weight) > 1
    learns_in_each_fold = not data.is_alike_in_every_fold or "scale" in named or has_mixed_weights
    if options.solver == "kernel" and not learns_in_each_fold:
        search.fit(whole.X, whole.y)  # the folds share their packed rows and kernel values
    else:
        _fit_fold_by_fold(search, data, whole, named.get("scale"))
    return search


def _fit_fold_by_fold(search: Any, data: TrainingSet, whole: Prepared, scale_gamma: float | None) -> None:
    """Fit the search with rows that are prepared anew for each fold."""
    X, y, outline = whole
    if len(outline.labels) == 1:
        raise ValueError("The data has one class, so there is nothing to tune.")
    labels = np.searchsorted(outline.labels, y) if len(outline.labels) else np.zeros(len(y), np.intp)
    score = FoldScorer(search._scorer(None), y)
    route = search_route(data, scale_gamma)
    search._adopt(search._search(route, search._default_ranges(X, y), search.cv, labels, score))


def _tighten_tolerance(options: Namespace, search: Any, y: Array) -> None:
    """Lower -e for tiny targets. It is in their units, so each fit would otherwise stop before its first step.

    It changes only where that matters, and is rounded, because `train` then needs it among the best flags.
    """
    needed = search._tolerance(y)
    if needed < search.tol / 10:
        options.tolerance = float(f"{needed:.3g}")


def _make_search(options: Namespace, whole: Prepared, grid: dict[str, list[float]]) -> Any:
    is_classifier = options.type == C_SVC
    own: dict[str, Any] = {
        "kernel": choose(options).kernel,
        "cv": shuffled_folds(whole.y, options.folds, options.seed, is_stratified=is_classifier),
        "scoring": options.scoring,
        "halving": options.halving,
        "refit": False,
    }
    if options.weight == ["balanced"]:
        own["class_weight"] = "balanced"  # by each fold's own counts
    offered = make_model(options, whole.outline).get_params() | grid | own
    kind = fastsvm.SVCCV if is_classifier else fastsvm.SVRCV
    search = kind(**{name: value for name, value in offered.items() if name in defaults_of(kind)})
    explain_flags(search)
    search._widenings = WIDENINGS
    return search


def _table(search: Any) -> list[str]:
    """A line for each candidate, with the best first."""
    results = search.cv_results_
    columns = {name: results[f"param_{name}"] for name in search.best_params_}
    columns["score"] = results["mean_test_score"]
    columns["spread"] = results["std_test_score"]
    if search.halving:
        columns["rows"] = results["n_resources"]
    rows = [list(columns)]
    for place in np.argsort(results["rank_test_score"], kind="stable"):
        rows.append([f"{column[place]:.6g}" for column in columns.values()])
    return ["".join(f"{cell:>13}" for cell in row) for row in rows]


def _best_line(options: Namespace, search: Any) -> str:
    """The flags with which `train` gives the same model."""
    flags = " ".join(f"--{AXES[name]} {value:g}" for name, value in search.best_params_.items())
    was_tightened = options.tolerance not in (None, search.tol)
    if was_tightened:
        flags += f" --tolerance {options.tolerance:g}"
    return f"Best: {flags}, with a score of {search.best_score_:g}"
