"""fastsvm compress."""

import sys
from argparse import Namespace
from typing import Any

import fastsvm
from fastsvm._cli.overwriting import MODEL
from fastsvm._cli.paths import ModelFile, read_model, require_replaceable
from fastsvm._cli.results import show
from fastsvm._cli.sampling import sample_of_file
from fastsvm._compression.api import DEFAULT_TOL, TOLERANCE, compress_rows, require_vectors
from fastsvm._compression.search import MOST_ROWS
from fastsvm._estimators.base import model_of
from fastsvm._estimators.budget import VECTOR_COUNT
from fastsvm._model.model import Model
from fastsvm._model.rules import OneVsOne, Regression
from fastsvm._predict.rows import prepare_rows
from fastsvm._runtime.config import thread_count
from fastsvm._validation.parameters import JOBS, NONE, SEED
from fastsvm.io._libsvm import write_libsvm_model

CONSTRAINTS = {"tol": TOLERANCE, "vectors": VECTOR_COUNT, "seed": SEED, "jobs": JOBS}


def compress(options: Namespace) -> None:
    _check_flags(options)
    require_replaceable(options.output, MODEL, options.model, options.data)
    file = read_model(options.model)
    model = model_of(file.estimator, "fastsvm").without_names()
    require_vectors(model)
    is_ours = options.output.lower().endswith(".fsvm")
    if not is_ours:
        _require_libsvm_output(options.output, file, model)
    small = compress_rows(
        file.estimator,
        prepare_rows(model, sample_of_file(options, file, MOST_ROWS).chunk.X),
        DEFAULT_TOL if options.tol is None else options.tol,
        options.vectors,
        options.seed,
        thread_count(options.jobs),
        sys.stderr.isatty() and not options.quiet,
    )
    (fastsvm.save if is_ours else write_libsvm_model)(small, options.output)
    account = small.compression_
    show(options, {"model": options.output} | account, [] if options.quiet else _lines(account, model))


def _check_flags(options: Namespace) -> None:
    if options.tol is not None and options.vectors is not None:
        raise ValueError("--tol and --vectors are two ways to choose the size. Choose one.")
    for name, constraint in CONSTRAINTS.items():
        value = getattr(options, name)
        if not (NONE | constraint).accepts(value):
            raise ValueError(f"--{name} must be {constraint.description}, not {value:g}.")


def _require_libsvm_output(path: str, file: ModelFile, model: Model) -> None:
    """Refuse another name than .fsvm before the work is done, unless LIBSVM's format can hold the result."""
    if path == "-" or path.lower().endswith((".onnx", ".h")) or not file.is_libsvm:
        raise ValueError(f"compress writes a .fsvm file, not {path}. For another format, follow it with export.")
    if isinstance(model.rule, OneVsOne) and len(model.labels) > 2:
        raise ValueError(
            "LIBSVM's model format cannot hold vectors that three or more classes share. Use a .fsvm name."
        )


def _lines(account: dict[str, Any], model: Model) -> list[str]:
    shrinkage = account["original_numbers"] / max(account["numbers"], 1)
    lines = [f"Vectors = {account['vectors']:,} of {account['original_vectors']:,} ({shrinkage:.3g} times smaller)"]
    if account["checked_rows"]:
        what = "Variance lost" if isinstance(model.rule, Regression) else "Labels changed"
        lines.append(f"{what} = {account['change']:.3%} ({account['checked_rows']:,} held-out rows)")
    return lines
