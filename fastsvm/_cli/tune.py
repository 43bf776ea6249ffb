"""fastsvm tune."""

from argparse import Namespace
from typing import Any

import numpy as np

import fastsvm
from fastsvm._cli.estimates import shuffled_folds
from fastsvm._cli.models import explain_flags, make_model
from fastsvm._cli.paths import require_writable
from fastsvm._cli.results import show
from fastsvm._cli.train import destination, fit_and_write, load
from fastsvm._estimators.base import defaults_of

AXES = {"C": "cost", "gamma": "gamma", "epsilon": "epsilon"}  # each parameter's flag


def tune(options: Namespace) -> None:
    if options.type not in (0, 3):
        raise ValueError("tune searches over C, so it needs -s 0 or -s 3.")
    grid = {name + "s": getattr(options, flag) for name, flag in AXES.items() if getattr(options, flag)}
    vars(options).update(cost=1.0, gamma=None, epsilon=0.1, nu=0.5, solver="kernel", loss=None, components=None)
    vars(options).update(max_time=None, checkpoint=None)
    if options.plot:
        from fastsvm._cli.tools import new_axes, save_figure

        require_writable(options.plot, options.data)
        ax = new_axes(options.plot)
    X, y, outline = load(options)
    path, search = destination(options, outline), _make_search(options, make_model(options, outline), grid, y)
    search.fit(X, y)
    if not (options.quiet or options.json):
        print(*_table(search), sep="\n", flush=True)
    vars(options).update({AXES[name]: value for name, value in search.best_params_.items()})
    figures, _ = fit_and_write(options, X, y, outline, *path)
    if options.plot:
        save_figure(fastsvm.plot.search_heatmap(search, ax=ax), options.plot)
    found = {"best_params": search.best_params_, "best_score": search.best_score_, "cv_results": search.cv_results_}
    flags = " ".join(f"--{AXES[name]} {value:g}" for name, value in search.best_params_.items())
    show(options, figures | found, [f"Best: {flags}, with a score of {search.best_score_:g}"])


def _make_search(options: Namespace, model: Any, grid: dict[str, list[float]], y: Any) -> Any:
    kind = fastsvm.SVRCV if options.type else fastsvm.SVCCV
    own = grid | {"scoring": options.scoring, "halving": options.halving, "refit": False}
    own["cv"] = shuffled_folds(y, options.folds, options.seed, not options.type)
    search = kind(**{name: value for name, value in (model.get_params() | own).items() if name in defaults_of(kind)})
    explain_flags(search)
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
