"""fastsvm tune."""

import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np

import fastsvm
from fastsvm._cli import advice
from fastsvm._cli.estimates import shuffled_folds
from fastsvm._cli.models import Outline, choose, explain_flags, make_model
from fastsvm._cli.paths import require_writable
from fastsvm._cli.results import advise, show
from fastsvm._cli.train import destination, fit_and_write, load
from fastsvm._estimators.base import defaults_of
from fastsvm._estimators.search.folds import Fold, make_scorer, require_two_classes
from fastsvm._estimators.search.results import edges_of
from fastsvm._estimators.search.trials import Candidate, Trial
from fastsvm._kernels.gamma import resolve_gamma
from fastsvm._runtime.arrays import Array, Data
from fastsvm._solve.progress import Bar

AXES = {"C": "cost", "gamma": "gamma", "epsilon": "epsilon"}  # each parameter's flag
SHORT_FLAGS = {"C": "-c", "gamma": "-g", "epsilon": "-p"}
WIDENINGS = 4


def tune(options: Namespace) -> None:
    if options.type not in (0, 3):
        raise ValueError("tune searches over C, so it needs -s 0 or -s 3.")
    grid = {name + "s": getattr(options, flag) for name, flag in AXES.items() if getattr(options, flag)}
    vars(options).update(cost=1.0, gamma=None, epsilon=0.1, nu=0.5, max_time=None, checkpoint=None)
    if options.plot:
        from fastsvm._plot.files import new_figure, save_figure
        from fastsvm.plot import search_heatmap

        require_writable(options.plot, options.data)
        figure = new_figure(options.plot)
    X, y, outline = load(options)
    if "gammas" in grid:
        grid["gammas"] = [resolve_gamma(gamma, X, True) for gamma in grid["gammas"]]
    path, search = destination(options, outline), _make_search(options, make_model(options, outline), grid, y)
    search._widenings = WIDENINGS
    if options.solver == "kernel":
        search.fit(X, y)
    else:
        _search_by_refits(search, options, X, y, outline)
    if not (options.quiet or options.json):
        print(*_table(search), sep="\n", flush=True)
    advise(options, advice.on_edges(edges_of(search.cv_results_), SHORT_FLAGS))
    vars(options).update({AXES[name]: value for name, value in search.best_params_.items()})
    figures, _ = fit_and_write(options, X, y, outline, *path)
    if options.plot:
        search_heatmap(search, ax=figure.add_subplot())
        save_figure(figure, options.plot)
    found = {"best_params": search.best_params_, "best_score": search.best_score_, "cv_results": search.cv_results_}
    flags = " ".join(f"--{AXES[name]} {value:g}" for name, value in search.best_params_.items())
    show(options, figures | found, [f"Best: {flags}, with a score of {search.best_score_:g}"])


def _make_search(options: Namespace, model: Any, grid: dict[str, list[float]], y: Any) -> Any:
    kind = fastsvm.SVRCV if options.type else fastsvm.SVCCV
    own = grid | {"scoring": options.scoring, "halving": options.halving, "refit": False, "kernel": choose(options)[1]}
    own["cv"] = shuffled_folds(y, options.folds, options.seed, not options.type)
    search = kind(**{name: value for name, value in (model.get_params() | own).items() if name in defaults_of(kind)})
    explain_flags(search)
    return search


def _search_by_refits(search: Any, options: Namespace, X: Data, y: Array, outline: Outline) -> None:
    """The other solvers share nothing between candidates."""
    scorer = make_scorer(options.scoring, not options.type, False)
    labels = np.zeros(len(y), np.intp) if options.type else np.searchsorted(outline.labels, y)
    if len(outline.labels) == 1:
        raise ValueError("The data has one class, so there is nothing to tune.")
    require_two_classes(search.cv, labels)

    def trial(candidate: Candidate, fold: Fold) -> Trial:
        flags = Namespace(**vars(options) | {AXES[name]: x for name, x in candidate.items()} | {"quiet": True})
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # the search sums them up
            model = make_model(flags, outline._replace(rows=len(fold.train))).fit(X[fold.train], y[fold.train])
        fitted, score = time.perf_counter(), scorer(model, X[fold.test], y[fold.test], None)
        return Trial.of(model, score, fitted - began, time.perf_counter() - fitted)

    def run(candidates: list[Candidate], folds: list[Fold]) -> list[list[Trial]]:
        found, bar = [], Bar(len(candidates), "search") if search.verbose else None
        try:
            for place, candidate in enumerate(candidates):
                found.append([trial(candidate, fold) for fold in folds])
                if bar:
                    bar.show(place, 1.0, f"{place + 1} of {len(candidates)} candidates", is_named=False)
        finally:
            if bar:
                bar.close()
        return found

    search._adopt(search._explore(run, search._default_ranges(X, y), search.cv, labels))


def _table(search: Any) -> list[str]:
    results = search.cv_results_
    columns = {name: results[f"param_{name}"] for name in search.best_params_}
    columns |= {"score": results["mean_test_score"], "spread": results["std_test_score"]}
    columns |= {"rows": results["n_resources"]} if search.halving else {}
    rows = [
        [f"{column[k]:.6g}" for column in columns.values()]
        for k in np.argsort(results["rank_test_score"], kind="stable")
    ]
    return ["".join(f"{cell:>13}" for cell in row) for row in (columns, *rows)]
