"""A search in which each fold has rows of its own: for `tune`'s other solvers, and for what is learnt in a fold."""

import time
import warnings
from argparse import Namespace
from functools import partial
from typing import Any

import numpy as np

from fastsvm._cli.models import Outline, choose, make_model
from fastsvm._cli.training_set import Prepared, TrainingSet
from fastsvm._estimators.search.folds import Fold, make_scorer, require_two_classes
from fastsvm._estimators.search.trials import Candidate, Trial, Trials
from fastsvm._kernels import resolve_kernel
from fastsvm._runtime.arrays import Data
from fastsvm._solve.progress import Bar

AXES = {"C": "cost", "gamma": "gamma", "epsilon": "epsilon"}  # each parameter's flag


def gamma_for(options: Namespace, word: str, X: Data) -> float:
    """The number that `scale` or `auto` stands for."""
    return float(resolve_kernel(choose(options)[1], word, options.degree, options.coef0, X).gamma)


class FoldSearch:
    """Fits an SVCCV or SVRCV, which still chooses the candidates and sums up their scores."""

    def __init__(self, search: Any, data: TrainingSet, scale_gamma: float | None) -> None:
        self.search = search
        self.data = data
        self.scale_gamma = scale_gamma  # the candidates' gamma that stands for -g scale
        self.scorer = make_scorer(data.options.scoring, data.options.type == 0, False)

    def fit(self, whole: Prepared) -> None:
        search = self.search
        X, y, outline = whole
        if len(outline.labels) == 1:
            raise ValueError("The data has one class, so there is nothing to tune.")
        labels = np.searchsorted(outline.labels, y) if len(outline.labels) else np.zeros(len(y), np.intp)
        require_two_classes(search.cv, labels)
        search._adopt(search._explore(self._run, search._default_ranges(X, y), search.cv, labels))

    def _run(self, candidates: list[Candidate], folds: list[Fold]) -> list[list[Trial]]:
        """By candidate, then by fold."""
        bar = Bar(len(folds), "search") if self.search.verbose else None
        by_fold = []
        try:
            for place, fold in enumerate(folds):
                by_fold.append(self._run_fold(candidates, fold))
                if bar:
                    bar.show(place, 1.0, f"{place + 1} of {len(folds)} folds", is_named=False)
        finally:
            if bar:
                bar.close()
        return [list(trials) for trials in zip(*by_fold, strict=True)]

    def _run_fold(self, candidates: list[Candidate], fold: Fold) -> list[Trial]:
        prepared = self.data.for_fold(fold.train)
        if self.scale_gamma is not None:
            own = {"gamma": gamma_for(self.data.options, "scale", prepared.X[fold.train])}
            candidates = [each | own if each.get("gamma") == self.scale_gamma else each for each in candidates]
        if self.data.options.solver == "kernel":
            return self._follow_paths(candidates, fold, prepared)
        return [self._refit(candidate, fold, prepared) for candidate in candidates]

    def _follow_paths(self, candidates: list[Candidate], fold: Fold, prepared: Prepared) -> list[Trial]:
        """Each C starts from the last one's solution and kernel values."""
        X, y, outline = prepared
        template = self._make_model({}, outline)
        weighing = {name: value for name, value in template.get_params().items() if name == "class_weight"}
        training, plan = template._pose(template._validate_rows(X), y, None)
        make_trial_model = partial(self.search._make_trial_model, **weighing)
        trials = Trials(make_trial_model, training, plan, y, None, self.scorer).run(candidates, [fold])
        return [only for (only,) in trials]

    def _refit(self, candidate: Candidate, fold: Fold, prepared: Prepared) -> Trial:
        """The other solvers share nothing between candidates."""
        X, y, outline = prepared
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # the search sums them up
            model = self._make_model(candidate, outline).fit(X[fold.train], y[fold.train])
        fitted = time.perf_counter()
        score = self.scorer(model, X[fold.test], y[fold.test], None)
        return Trial.of(model, score, fitted - began, time.perf_counter() - fitted)

    def _make_model(self, candidate: Candidate, outline: Outline) -> Any:
        flags = vars(self.data.options) | {AXES[name]: value for name, value in candidate.items()} | {"quiet": True}
        return make_model(Namespace(**flags), outline)
