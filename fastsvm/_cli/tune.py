"""fastsvm tune."""

from argparse import Namespace
from typing import Any

import numpy as np

import fastsvm
from fastsvm._cli import advice
from fastsvm._cli.estimates import shuffled_folds
from fastsvm._cli.fold_search import AXES, FoldSearch, gamma_for
from fastsvm._cli.models import choose, explain_flags, make_model
from fastsvm._cli.overwriting import PICTURE
from fastsvm._cli.paths import require_replaceable
from fastsvm._cli.results import advise, show
from fastsvm._cli.train import destination, fit_and_write, load
from fastsvm._cli.training_set import Prepared, TrainingSet
from fastsvm._estimators.protocol import defaults_of
from fastsvm._estimators.search.results import edges_of
from fastsvm._runtime.arrays import Array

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

        require_replaceable(options.plot, PICTURE, options.data)
        figure = new_figure(options.plot)
    data = load(options)
    whole = data.whole()
    path = destination(options, whole.outline)
    search = _search(data, whole, grid)
    if not (options.quiet or options.json):
        print(*_table(search), sep="\n", flush=True)
    advise(options, advice.on_edges(edges_of(search.cv_results_), SHORT_FLAGS))
    vars(options).update({AXES[name]: value for name, value in search.best_params_.items()})
    figures, _ = fit_and_write(data, whole, *path)
    if options.plot:
        search_heatmap(search, ax=figure.add_subplot())
        save_figure(figure, options.plot)
    found = {"best_params": search.best_params_, "best_score": search.best_score_, "cv_results": search.cv_results_}
    flags = " ".join(f"--{AXES[name]} {value:g}" for name, value in search.best_params_.items())
    if options.tolerance not in (None, search.tol):
        flags += f" --tolerance {options.tolerance:g}"
    show(options, figures | found, [f"Best: {flags}, with a score of {search.best_score_:g}"])


def _search(data: TrainingSet, whole: Prepared, grid: dict[str, list[Any]]) -> Any:
    options = data.options
    gammas = grid.get("gammas", [])
    named = {word: gamma_for(options, word, whole.X) for word in gammas if isinstance(word, str)}
    if named:
        grid = grid | {"gammas": [named.get(gamma, gamma) for gamma in gammas]}
    search = _make_search(options, whole, grid)
    if options.solver == "kernel":
        _tighten_tolerance(options, search, whole.y)
    has_mixed_weights = "balanced" in options.weight and len(options.weight) > 1
    if options.solver == "kernel" and data.is_alike_in_every_fold and "scale" not in named and not has_mixed_weights:
        return search.fit(whole.X, whole.y)  # the folds share their packed rows and kernel values
    FoldSearch(search, data, named.get("scale")).fit(whole)
    return search


def _tighten_tolerance(options: Namespace, search: Any, y: Array) -> None:
    """It is in the targets' units, so with tiny ones the folds and the final fit would stop before their first step.

    It changes only where that matters, and is rounded, because `train` then needs it among the best flags.
    """
    needed = search._tolerance(y)
    if needed < search.tol / 10:
        options.tolerance = float(f"{needed:.3g}")


def _make_search(options: Namespace, whole: Prepared, grid: dict[str, list[float]]) -> Any:
    kind = fastsvm.SVRCV if options.type else fastsvm.SVCCV
    own = grid | {"scoring": options.scoring, "halving": options.halving, "refit": False, "kernel": choose(options)[1]}
    own["cv"] = shuffled_folds(whole.y, options.folds, options.seed, not options.type)
    if options.weight == ["balanced"]:
        own["class_weight"] = "balanced"  # by each fold's own counts
    offered = make_model(options, whole.outline).get_params() | own
    search = kind(**{name: value for name, value in offered.items() if name in defaults_of(kind)})
    explain_flags(search)
    search._widenings = WIDENINGS
    return search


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
