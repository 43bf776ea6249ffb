"""The command's routes through the engine of folds. Each fold learns its own fills, scaling and class weights."""

import warnings
from argparse import Namespace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastsvm._cli.arguments import CLASSIFICATIONS, REGRESSIONS
from fastsvm._cli.models import AXES, Outline, gamma_for, make_model, with_flags
from fastsvm._cli.training_set import TrainingSet
from fastsvm._runtime.arrays import Array
from fastsvm._selection.engine import EachFold, Fitted, MakeModel, Route, cross_validate, variants_of
from fastsvm._selection.folds import Fold, shuffled_folds
from fastsvm._selection.paths import Paths, Posed
from fastsvm._selection.refits import Refits
from fastsvm._selection.scorers import FoldScorer, make_scorer, trial_changes


class HeldOut(NamedTuple):
    """The results of cross-validating one model."""

    predicted: Array  # for each row, by the model that did not see it
    scores: list[float]  # of each fold, if a scorer was named


def held_out_results(data: TrainingSet, count: int, scoring: str | None = None) -> HeldOut:
    """Cross-validate the model that the flags describe, on so many folds."""
    options = data.options
    y = data.rows.y
    scorer = make_scorer(scoring, is_classifier=options.type not in REGRESSIONS, is_weighted=False)
    score = FoldScorer(scorer, y)
    has_classes = options.type in CLASSIFICATIONS and y.ndim == 1
    predicted = np.empty_like(y)
    to_fit = []
    for fold in shuffled_folds(y, count, options.seed, is_stratified=has_classes):
        has_one_class = has_classes and len(set(y[fold.train].tolist())) == 1
        if not has_one_class:
            to_fit.append(fold)
        elif scoring:
            raise ValueError("A fold would train on one class, which --scoring cannot score. Add rows of the others.")
        else:
            predicted[fold.test] = y[fold.train[0]]

    def judge(fitted: Fitted) -> float | None:
        predicted[fitted.fold.test] = fitted.model.predict(fitted.held_out)
        return score(fitted) if scoring else None

    route = EachFold(partial(_refit_for, data, scoring))
    (scores,) = cross_validate(route, [{}], to_fit, judge)
    return HeldOut(predicted, [each for each in scores if each is not None])


def _refit_for(data: TrainingSet, scoring: str | None, fold: Fold) -> Route:
    X, y, outline = data.for_fold(fold.train)
    model = make_model(with_flags(data.options, checkpoint=None), outline)
    return Refits(variants_of(model, **trial_changes(model, scoring)), X, y)


def search_route(data: TrainingSet, scale_gamma: float | None) -> Route:
    """The route for `tune`'s candidates. `scale_gamma` is the gamma among them that stands for -g scale, if any."""
    return EachFold(partial(_search_route_for, data, scale_gamma))


def _search_route_for(data: TrainingSet, scale_gamma: float | None, fold: Fold) -> Route:
    options = with_flags(data.options, quiet=True)
    X, y, outline = data.for_fold(fold.train)
    own_gamma = None if scale_gamma is None else gamma_for(options, "scale", X[fold.train])

    def with_own_gamma(make: MakeModel, /, **candidate: Any) -> Any:
        if scale_gamma is not None and candidate.get("gamma") == scale_gamma:
            candidate["gamma"] = own_gamma
        return make(**candidate)

    if options.solver == "kernel":
        template = make_model(options, outline)
        make = variants_of(template, **trial_changes(template, options.scoring))
        return Paths(partial(with_own_gamma, make), Posed.of(template, X, y))
    make = partial(_model_of_candidate, options, outline)
    hushed = partial(warnings.catch_warnings, action="ignore")  # the search sums up the fits' warnings
    return Refits(partial(with_own_gamma, make), X, y, around_plain_fit=hushed)


def _model_of_candidate(options: Namespace, outline: Outline, /, **candidate: Any) -> Any:
    """The model for a candidate, by way of the flags, since SGD has no C of its own."""
    flags = {AXES[name]: value for name, value in candidate.items()}
    return make_model(with_flags(options, **flags), outline)
