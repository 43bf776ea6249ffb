"""The command's routes through the engine of folds. Each fold learns its own fills, scaling and class weights."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.arguments import CLASSIFICATIONS, DETECTIONS, REGRESSIONS, Goal
from fastsvm._cli.models import AXES, Outline, gamma_for, make_model, with_flags
from fastsvm._cli.positive import given_threshold, labels_to_predict, positive_in_training
from fastsvm._cli.thresholds import OutOfFold, Units, reference_rows, require_labels_to_choose_by
from fastsvm._cli.training_set import Prepared, TrainingSet
from fastsvm._model.choices import store_threshold
from fastsvm._model.decisions import Threshold
from fastsvm._runtime.arrays import Array, Indices
from fastsvm._selection.engine import EachFold, Fitted, MakeModel, Route, cross_validate, variants_of
from fastsvm._selection.folds import Fold, shuffled_folds
from fastsvm._selection.paths import Paths, Posed
from fastsvm._selection.refits import Refits
from fastsvm._selection.scorers import FoldScorer, make_scorer, trial_changes

THRESHOLD_FOLDS = 5


class HeldOut(NamedTuple):
    """The results of cross-validating one model."""

    predicted: Array  # for each row, by the model that did not see it
    scores: list[float]  # of each fold, if a scorer was named


def scorer_of(data: TrainingSet, scoring: str | None) -> FoldScorer:
    options = data.options
    labels = labels_to_predict(options, data.outline)
    place = positive_in_training(options, data.outline)
    if place is None and scoring in ("f1", "precision", "recall", "specificity") and len(labels):
        cure = "use f1_micro or f1_macro" if data.outline.has_sets else "name one with --positive, or use f1_macro"
        raise ValueError(f"--scoring {scoring} is a score of one class. With {len(labels)} labels, {cure}.")
    if scoring is not None and len(options.quantile or ()) > 1:
        raise ValueError("--scoring takes one prediction a row. Several quantiles are scored by their pinball loss.")
    positive = None if place is None else labels.tolist()[place]
    scorer = make_scorer(scoring, options.type not in REGRESSIONS, data.weights is not None, positive)
    return FoldScorer(scorer, data.rows.y, data.weights)


def folds_of(data: TrainingSet, count: int) -> list[Fold]:
    y = data.rows.y
    return shuffled_folds(y, count, data.options.seed, is_stratified=_has_classes(data))


def _has_classes(data: TrainingSet) -> bool:
    return data.options.type in CLASSIFICATIONS and not data.outline.has_sets


def held_out_results(data: TrainingSet, count: int, scoring: str | None = None) -> HeldOut:
    """Cross-validate the model that the flags describe, on so many folds."""
    y = data.rows.y
    score = scorer_of(data, scoring)
    quantiles = data.options.quantile or ()
    predicted = np.empty((len(y), len(quantiles))) if len(quantiles) > 1 else np.empty_like(y)
    folds = folds_of(data, count)
    threshold_for = _thresholds_by_fold(data, folds)
    to_fit = []
    for fold in folds:
        has_one_class = _has_classes(data) and len(set(y[fold.train].tolist())) == 1
        if not has_one_class:
            to_fit.append(fold)
        elif scoring:
            raise ValueError("A fold would train on one class, which --scoring cannot score. Add rows of the others.")
        else:
            predicted[fold.test] = y[fold.train[0]]

    def judge(fitted: Fitted) -> float | None:
        if threshold_for:
            labels = labels_to_predict(data.options, data.outline)
            fitted.model._add_extras(store_threshold(labels, threshold_for(fitted.fold)))
        predicted[fitted.fold.test] = fitted.model.predict(fitted.held_out)
        return score(fitted) if scoring else None

    needs_probabilities = isinstance(data.options.threshold, float)
    route = EachFold(partial(_refit_for, data, "neg_log_loss" if needs_probabilities else scoring))
    (scores,) = cross_validate(route, [{}], to_fit, judge)
    return HeldOut(predicted, [each for each in scores if each is not None])


def _thresholds_by_fold(data: TrainingSet, folds: list[Fold]) -> Callable[[Fold], Threshold] | None:
    """What gives a fold's threshold, if there is one. It is chosen without the fold's own held-out rows."""
    asked = data.options.threshold
    if isinstance(asked, Goal):
        found, units = _scores_and_units(data, folds)
        by_first_row = {fold.test[0]: own for fold, own in zip(folds, units, strict=True)}
        return lambda fold: found.choose(asked, fold.train).threshold_in(by_first_row[fold.test[0]])
    if asked is not None and data.options.type in DETECTIONS:
        raise ValueError("-v cannot try a one-class model's probability. Give --threshold a score, such as f1.")
    given = given_threshold(data.options, data.outline)
    return None if given is None else lambda fold: given


def out_of_fold(data: TrainingSet) -> OutOfFold:
    """The scores that the final model's threshold is chosen from."""
    found, _ = _scores_and_units(data, folds_of(data, min(THRESHOLD_FOLDS, data.outline.rows)))
    return found


def _scores_and_units(data: TrainingSet, folds: list[Fold]) -> tuple[OutOfFold, list[Units]]:
    """Each fold's model values its held-out rows, and some of its training rows for its units."""
    require_labels_to_choose_by(data)
    references = reference_rows(data)
    wider = [fold._replace(test=np.r_[fold.test, np.intersect1d(references, fold.train)]) for fold in folds]
    route = EachFold(partial(_refit_for, data, None))
    (by_fold,) = cross_validate(route, [{}], wider, lambda fitted: fitted.model.decision_function(fitted.held_out))
    values = np.empty(data.outline.rows)
    standard_scores = np.empty(data.outline.rows)
    units = []
    for fold, found in zip(folds, by_fold, strict=True):
        held_out, trained_on = np.split(found, [len(fold.test)])
        own = Units.of(trained_on)
        values[fold.test] = held_out
        standard_scores[fold.test] = (held_out - own.centre) / own.spread
        units.append(own)
    return OutOfFold.of(data, values, standard_scores), units


def _refit_for(data: TrainingSet, scoring: str | None, fold: Fold) -> Route:
    X, y, outline = data.for_fold(fold.train)
    model = make_model(with_flags(data.options, checkpoint=None), outline)
    return Refits(variants_of(model, **trial_changes(model, scoring)), X, y, weights=data.weights)


def search_route(data: TrainingSet, scale_gamma: float | None) -> Route:
    """The route for `tune`'s candidates. `scale_gamma` is the gamma among them that stands for -g scale, if any."""
    options = data.options
    is_alike = data.is_alike_in_every_fold and scale_gamma is None and "balanced" not in options.weight
    if options.solver == "kernel" and is_alike:  # the folds then share their packed rows and kernel values
        return _route_on(data, data.whole(), None, slice(None))
    return EachFold(lambda fold: _route_on(data, data.for_fold(fold.train), scale_gamma, fold.train))


def _route_on(data: TrainingSet, rows: Prepared, scale_gamma: float | None, train: Indices | slice) -> Route:
    options = with_flags(data.options, quiet=True)
    X, y, outline = rows
    own_gamma = None if scale_gamma is None else gamma_for(options, "scale", X[train])

    def with_own_gamma(make: MakeModel, /, **candidate: Any) -> Any:
        if scale_gamma is not None and candidate.get("gamma") == scale_gamma:
            candidate["gamma"] = own_gamma
        return make(**candidate)

    if options.solver == "kernel":
        template = make_model(options, outline)
        make = variants_of(template, **trial_changes(template, options.scoring))
        return Paths(partial(with_own_gamma, make), Posed.of(template, X, y, data.weights, has_columns=y.ndim > 1))
    make = partial(_model_of_candidate, options, outline)
    hushed = partial(warnings.catch_warnings, action="ignore")  # the search sums up the fits' warnings
    return Refits(partial(with_own_gamma, make), X, y, around_plain_fit=hushed, weights=data.weights)


def _model_of_candidate(options: Namespace, outline: Outline, /, **candidate: Any) -> Any:
    """The model for a candidate, by way of the flags, since SGD has no C of its own."""
    flags = {AXES[name]: value for name, value in candidate.items()}
    return make_model(with_flags(options, **flags), outline)
