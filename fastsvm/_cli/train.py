"""fastsvm train: one fit in memory, one on a stream, or a cross-validation."""

from argparse import Namespace

import numpy as np

from fastsvm._cli import advice
from fastsvm._cli.arguments import C_SVC, DETECTIONS, REGRESSIONS, Goal
from fastsvm._cli.destination import destination
from fastsvm._cli.fitting import Trained, add_choices, fit_and_write, review, write, write_single_class
from fastsvm._cli.loading import accept, list_columns, load
from fastsvm._cli.models import add_implied_flags, choose, make_model, quantiles_of, scalers_of
from fastsvm._cli.multilabel import sets_from
from fastsvm._cli.overwriting import MODEL
from fastsvm._cli.paths import require_replaceable, require_writable
from fastsvm._cli.positive import given_threshold
from fastsvm._cli.results import advise, score_lines, show
from fastsvm._cli.training_lines import objective_lines
from fastsvm._cli.training_set import Prepared, TrainingSet
from fastsvm._kernels import kernel_class
from fastsvm._metrics.running import RunningAccuracy, RunningErrors, RunningScore, running_score
from fastsvm._runtime.errors import warn


def train(options: Namespace) -> None:
    add_implied_flags(options)
    if options.checkpoint is not None:
        require_writable(options.checkpoint, options.data)
        if options.folds is not None:
            raise ValueError("--checkpoint is for one fit, and -v makes several.")
    if options.scoring is not None and options.folds is None:
        raise ValueError("--scoring is for cross-validation. Add -v 5, or score a model with `fastsvm evaluate`.")
    if options.stream:
        trained = _train_streaming(options)
    elif options.folds is None:
        trained = _train_in_memory(options)
    else:
        _cross_validate(options)
        return
    show(options, trained.figures, [] if options.quiet else [*trained.lines, *trained.threshold_lines])


def _train_in_memory(options: Namespace) -> Trained:
    data = load(options)
    whole = data.whole()
    return fit_and_write(data, whole, destination(options, whole.outline))


def _train_streaming(options: Namespace) -> Trained:
    from fastsvm._cli.stream import StreamedData, fit_budget, fit_streaming

    _require_streamable(options)
    if options.model:
        require_replaceable(options.model, MODEL, options.data)
    data = StreamedData(options)
    outline = data.outline()
    table = outline.preprocessing.table
    accept(options, outline)
    if table:
        advise(options, advice.on_columns(data.first_rows().X, table))
    model = make_model(options, outline)
    place = destination(options, outline)
    if len(outline.labels) == 1:
        list_columns(options, table, data.left_out)
        return write_single_class(options, outline, place)
    with data.shuffled() as chunks:
        list_columns(options, chunks.preprocessing.table, data.left_out)  # only now are its fills known
        if options.solver == "budget":
            fit_budget(model, chunks, outline)
        else:
            fit_streaming(model, chunks, outline.labels)
        X, y = chunks.first()
    outline = outline._replace(preprocessing=chunks.preprocessing)
    choices = add_choices(options, model, outline, given_threshold(options, outline), {})
    advise(options, review(options, model, Prepared(X, y, outline)))
    return choices._replace(figures=write(model, outline, place) | choices.figures, lines=objective_lines(model))


def _require_streamable(options: Namespace) -> None:
    if choose(options).estimator not in ("SGDClassifier", "SGDRegressor", "BudgetSVC", "BudgetSVR"):
        raise ValueError("--stream needs --solver sgd with the linear kernel, or --solver budget, and -s 0 or -s 3.")
    has_own_probabilities = options.solver == "sgd" and options.type == C_SVC
    if options.folds is not None or (options.probability and not has_own_probabilities):
        raise ValueError("--stream cannot cross-validate, which -v does, and so does -b 1 except in an SGD classifier.")
    if isinstance(options.threshold, Goal):
        raise ValueError("--stream cannot cross-validate, so it cannot choose a threshold. Give it as a probability.")
    if options.sample_weight is not None:
        raise ValueError("--stream takes no --sample-weight. Train in memory, or weigh the classes with --weight.")


def _cross_validate(options: Namespace) -> None:
    """Print LIBSVM's figures, which pool the folds. --scoring adds the mean of the folds' scores, as in `tune`."""
    from fastsvm._cli.cross_validation import held_out_results  # a single fit does not load the engine

    data = load(options)
    y = data.rows.y
    labels = data.outline.labels
    predicted, fold_scores = held_out_results(data, options.folds, options.scoring)
    score = running_score(options.type in REGRESSIONS, quantiles_of(options), data.outline.targets)
    if data.outline.has_sets:
        score.add(sets_from(predicted, labels), sets_from(y, labels))
    else:
        score.add(predicted, y)
    figures = {"rows": len(y), "folds": min(options.folds, len(y))} | score.figures()
    lines = score_lines(score, is_cross_validation=True)
    if fold_scores:
        mean = float(np.mean(fold_scores))
        if np.isnan(mean):
            warn(f"{options.scoring} has no value on a fold that is so small, or lacks a class. Use fewer folds.")
        figures |= {"scoring": options.scoring, "score": mean, "fold_scores": fold_scores}
        lines.append(f"Cross Validation {options.scoring} = {mean:g}")
    _advise_on_folds(data, score)
    show(options, figures, lines)


def _advise_on_folds(data: TrainingSet, score: RunningScore) -> None:
    options = data.options
    flags = advice.Flags.given(options)._replace(has_sets=data.outline.has_sets)
    if not scalers_of(options):
        kernel = kernel_class(choose(options).kernel)
        with np.errstate(all="ignore"):
            advise(options, advice.on_ranges(kernel, data.rows.X, data.outline.preprocessing, flags))
    if options.type not in DETECTIONS and isinstance(score, RunningAccuracy | RunningErrors):
        advise(options, advice.on_scores(score.beside_baseline(), flags))
