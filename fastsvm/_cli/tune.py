"""fastsvm tune: a search, and then the fit that `train` would make with the best flags."""

import sys
from argparse import Namespace
from typing import Any

import numpy as np

from fastsvm._cli import advice
from fastsvm._cli.arguments import C_SVC, EPSILON_SVR, QUANTILE, Goal
from fastsvm._cli.candidates import grid_and_route
from fastsvm._cli.command_line import train_command
from fastsvm._cli.cross_validation import folds_of, out_of_fold, scorer_of
from fastsvm._cli.destination import destination
from fastsvm._cli.families import Family, families_of, is_wide_search
from fastsvm._cli.fitting import fit_and_write
from fastsvm._cli.loading import load
from fastsvm._cli.models import AXES, FLAGS, add_implied_flags, make_model, with_flags
from fastsvm._cli.overwriting import PICTURE
from fastsvm._cli.paths import require_replaceable
from fastsvm._cli.results import advise, show
from fastsvm._cli.thresholds import Chosen, require_labels_to_choose_by
from fastsvm._cli.training_set import TrainingSet
from fastsvm._cli.tuning_lines import best_line, table_lines
from fastsvm._runtime.arrays import Indices
from fastsvm._search.race import Race
from fastsvm._search.ranges import spreads_of
from fastsvm._search.results import edges_of, family_of_best
from fastsvm._search.strategies import halve_and_climb, try_all
from fastsvm._selection.engine import Candidate, EachFamily
from fastsvm._selection.folds import require_two_classes

WIDENINGS = 4
FEWEST_RARE_ROWS = 25  # of the rarer of two classes, in a wide search's first round
FAR_FROM_ONE = 10  # a factor on the targets' spread


def tune(options: Namespace) -> None:
    _take_lists(options)
    if options.plot:
        from fastsvm._plot import files, scores

        require_replaceable(options.plot, PICTURE, options.data)
        figure = files.new_figure(options.plot)
    data = _load(options)
    is_wide = is_wide_search(data)
    may_add_threshold = _choose_scoring(data, is_wide) and not options.weight
    added = [f"--tolerance {options.tolerance:g}"] if _scale_tolerance(data, is_wide) else []
    families = families_of(data)
    found = _search(data, families, is_wide)
    results = found["cv_results_"]
    best = found["best_params_"]
    _show_candidates(options, results, is_wide)

    winner = _with_numbers(families, best)
    chosen = _threshold_for_accuracy(winner.data) if may_add_threshold else None
    if chosen:
        added.append(f"--threshold {winner.data.options.threshold}")
    trained = fit_and_write(winner.data, winner.data.whole(), winner.place, chosen)
    if options.plot:
        scores.draw(figure.add_subplot(), results, family_of_best(results))
        files.save_figure(figure, options.plot)

    command = train_command(winner.data.options, winner.place.path)
    lines = [best_line(best, found["best_score_"], added)]
    if not options.quiet:
        lines += trained.threshold_lines
    if winner.marks or (data.outline.preprocessing.table and not options.quiet):
        lines.append(command)
    figures = {"best_params": best, "best_score": found["best_score_"], "cv_results": results}
    show(options, trained.figures | figures | {"scoring": options.scoring, "command": command}, lines)


def _load(options: Namespace) -> TrainingSet:
    data = load(options)
    if len(data.outline.labels) == 1:
        raise ValueError("The data has one class, so there is nothing to tune.")
    if isinstance(options.threshold, Goal):
        require_labels_to_choose_by(data)
    return data


def _show_candidates(options: Namespace, results: dict[str, Any], is_wide: bool) -> None:
    """Print the scores before the last fit takes any time. A climb has no edges, but a user's list has."""
    if not (options.quiet or options.json):
        print(*table_lines(results, options.scoring, is_wide), sep="\n", flush=True)
    edges = {name: value for name, value in edges_of(results).items() if name in options.grid or not is_wide}
    advise(options, advice.on_edges(edges, FLAGS))


def _with_numbers(families: list[Family], candidate: Candidate) -> Family:
    """The candidate's family, with its C, gamma and epsilon among the flags."""
    family = next(family for family in families if family.marks.items() <= candidate.items())
    numbers = {flag: candidate[name] for name, flag in AXES.items() if name in candidate}
    return family._replace(data=family.data._replace(options=with_flags(family.data.options, **numbers)))


def _take_lists(options: Namespace) -> None:
    """Move the lists aside, so that the options are as `train` has them."""
    add_implied_flags(options)
    if options.type not in (C_SVC, EPSILON_SVR, QUANTILE):
        raise ValueError("tune searches over C, so it needs -s 0 or -s 3, or else --quantile.")
    if options.no_scaling and (options.scale or options.standardize):
        raise ValueError("--no-scaling does not go with --scale or --standardize. Choose one.")
    options.grid = {name: getattr(options, flag) for name, flag in AXES.items() if getattr(options, flag)}
    options.kernels = options.kernel
    options.kernel = options.kernels[0] if options.kernels else None
    vars(options).update(cost=1.0, gamma=None, epsilon=0.1, nu=0.5, max_time=None, checkpoint=None)


def _choose_scoring(data: TrainingSet, is_wide: bool) -> bool:
    """Rank two classes by AUC, where a threshold may follow. Returns whether the labels are then left to us."""
    options = data.options
    has_two_classes = len(data.outline.labels) == 2 and not data.outline.has_sets
    if options.scoring is not None or not has_two_classes or (options.threshold is None and not is_wide):
        return False
    if data.outline.counts.min() < options.folds:  # a fold without the rare class has no AUC
        return False
    if not destination(options, data.outline).is_ours:  # no other format holds a threshold
        return False
    options.scoring = "roc_auc"
    return options.threshold is None


def _threshold_for_accuracy(data: TrainingSet) -> Chosen | None:
    """The model that ranks rows best may put its boundary anywhere. If that clearly costs accuracy, move it."""
    if data.weights is not None and np.bincount(_labels_of(data), data.weights > 0).min() < 2:
        return None
    found = out_of_fold(data)
    if not found.gains_accuracy():
        return None
    data.options.threshold = Goal("accuracy")
    chosen = found.choose(data.options.threshold)
    advise(data.options, advice.on_recall(data.outline.labels.tolist()[chosen.positive], chosen.rates["recall"]))
    return chosen


def _scale_tolerance(data: TrainingSet, is_wide: bool) -> bool:
    """Scale -e with a regression's targets, and return whether that was needed. It is rounded, as `train` needs it too.

    It is in their units. With tiny ones, each fit would stop before its first step. With large ones, each would go on
    to many needless digits, which a wide search cannot afford.
    """
    options = data.options
    if options.type == C_SVC or options.solver != "kernel":
        return False
    spread = min(spreads_of(data.rows.y))
    is_tiny = spread < 1 / FAR_FROM_ONE and options.type == EPSILON_SVR  # QuantileSVR sees to that itself
    is_large = spread > FAR_FROM_ONE and is_wide and options.tolerance is None
    if is_tiny or is_large:
        options.tolerance = float(f"{make_model(options, data.outline).tol * spread:.3g}")
    return is_tiny or is_large


def _labels_of(data: TrainingSet) -> Indices:
    """Each row's class, from 0. They are all zero unless a row has one class."""
    outline = data.outline
    has_classes = len(outline.labels) and not outline.has_sets
    return np.searchsorted(outline.labels, data.rows.y) if has_classes else np.zeros(outline.rows, np.intp)


def _search(data: TrainingSet, families: list[Family], is_wide: bool) -> dict[str, Any]:
    """A fitted search's attributes."""
    options = data.options
    grids, routes = zip(*(grid_and_route(family, is_wide) for family in families), strict=True)
    route = EachFamily([(family.marks, route) for family, route in zip(families, routes, strict=True)])
    labels = _labels_of(data)
    folds = folds_of(data, options.folds)
    require_two_classes(folds, labels)
    is_verbose = sys.stderr.isatty() and not options.quiet
    race = Race(route, folds, labels, scorer_of(data, options.scoring), options.halving or is_wide, is_verbose)
    tol = getattr(make_model(options, data.outline), "tol", 0)
    if not is_wide:
        return try_all(race, list(grids), WIDENINGS, tol)
    if labels.max() == 1:
        race.fewest_rows = FEWEST_RARE_ROWS * len(labels) / np.bincount(labels).min()
    return halve_and_climb(race, list(grids), tol)
