"""The command's flags: LIBSVM's short ones, each with a long form, and our own."""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import fastsvm

TYPES = ("c-svc", "nu-svc", "one-class", "epsilon-svr", "nu-svr", "svdd", "quantile")
C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR, SVDD, QUANTILE = range(len(TYPES))  # the values of -s
CLASSIFICATIONS = (C_SVC, NU_SVC)
DETECTIONS = (ONE_CLASS, SVDD)
REGRESSIONS = (EPSILON_SVR, NU_SVR, QUANTILE)
MAXIMISED = ("f1", "balanced_accuracy", "accuracy")  # by --threshold
FLOORED = ("recall", "precision", "specificity")
SOLVERS = ("kernel", "linear", "sgd", "budget", "nystroem")
FORMATS = ("fsvm", "onnx", "c", "libsvm", "liblinear")
LIBSVM_FLAGS = tuple(f"-{letter}" for letter in "stdgrcnpmehbvluy")  # the last of each wins, as it does there
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed", "laplacian", "chi2", "cosine", "tanimoto", "minmax")


def _numbered(names: Sequence[str]) -> Callable[[str], int]:
    """The type of a flag that takes one of these names, or its number."""

    def convert(word: str) -> int:
        for number, name in enumerate(names):
            if word.replace("_", "-").replace("polynomial", "poly") in (name, str(number)):
                return number
        raise argparse.ArgumentTypeError(f"{word!r} is not one of {_listed(names)}")

    return convert


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"{number} {name}" for number, name in enumerate(names))


# argparse names these functions in its errors: "invalid number value".
def number(word: str) -> float:
    value = float(word)
    if math.isnan(value):
        raise ValueError
    return value


def numbers(word: str) -> list[float]:
    return list(map(number, word.split(",")))


def megabytes(word: str) -> float | str:
    return word if word == "auto" else number(word)


def gamma(word: str) -> float | str:
    return word if word in ("scale", "auto") else number(word)


def gammas(word: str) -> list[float | str]:
    return list(map(gamma, word.split(",")))


def weight(word: str) -> tuple[str, float] | str:
    if word == "balanced":
        return word
    label, equals, factor = word.rpartition("=")
    if not (equals and 0 <= float(factor) < math.inf):
        raise argparse.ArgumentTypeError(f"{word!r} is not `balanced`, or a label and a weight that is 0 or more")
    return label, float(factor)


def kernels(word: str) -> list[int]:
    return list(dict.fromkeys(map(_numbered(KERNELS), word.split(","))))


class Goal(NamedTuple):
    """What a threshold is chosen for."""

    rate: str
    floor: float | None = None  # without one, the rate is maximised

    def __str__(self) -> str:
        return self.rate if self.floor is None else f"{self.rate}={self.floor!r}"


def threshold(word: str) -> float | Goal:
    rate, equals, share = word.strip().replace(">=", "=").rpartition("=")
    rate = (rate if equals else share).strip().lower().replace("-", "_")
    if rate in MAXIMISED and not equals:
        return Goal(rate)
    with suppress(ValueError):
        if rate in FLOORED and equals and 0 < float(share) <= 1:
            return Goal(rate, float(share))
        if not equals and 0 < float(word) < 1:
            return float(word)
    raise argparse.ArgumentTypeError(
        f"{word!r} is not a probability between 0 and 1, a score to maximise ({', '.join(MAXIMISED)}), or a floor "
        f"from 0 to 1 on {', '.join(FLOORED)}, as in recall=0.9"
    )


def limits(word: str) -> tuple[float, float]:
    low, high = map(number, word.split())
    return low, high


class Once(argparse.Action):
    """Keeps a flag's value, and refuses a different one, which would silently replace it."""

    first: Any = None

    def __call__(self, parser: Any, options: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if self.first not in (None, value):
            raise argparse.ArgumentError(self, f"takes one value, but was given {self.first!r} and {value!r}")
        self.first = value
        setattr(options, self.dest, value)


class YesOrNo(Once, argparse.BooleanOptionalAction):
    def __call__(self, parser: Any, options: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        super().__call__(parser, options, not str(flag).startswith("--no-"))


SWITCH = {"type": _numbered(("no", "yes")), "metavar": "0|1"}
FLAG = {"action": "store_true"}
Options = dict[str, dict[str, Any]]

TRAIN: Options = {
    "-s --type": {"type": _numbered(TYPES), "default": 0, "help": f"{_listed(TYPES)} (default 0)"},
    "-t --kernel": {
        "type": _numbered(KERNELS),
        "help": f"{_listed(KERNELS)} (default 2; 0 with --solver linear or sgd)",
    },
    "-d --degree": {"type": int, "default": 3, "help": "of the polynomial kernel (default 3)"},
    "-g --gamma": {
        "type": gamma,
        "help": "of the kernel, or `scale` to suit the data (default 1/features; scale for laplacian and chi2)",
    },
    "-r --coef0": {"type": number, "default": 0.0, "help": "of the polynomial and sigmoid kernels (default 0)"},
    "-c --cost": {"type": number, "default": 1.0, "help": "C, for types 0, 3, 4 and 6 (default 1)"},
    "-n --nu": {"type": number, "default": 0.5, "help": "for types 1, 2, 4 and 5 (default 0.5)"},
    "-p --epsilon": {"type": number, "default": 0.1, "help": "the tube's half-width, for type 3 (default 0.1)"},
    "--quantile": {
        "type": numbers,
        "metavar": "Q,...",
        "help": "predict these quantiles, such as 0.05,0.95 for a band. It implies type 6 (default 0.5)",
    },
    "-m --cache-size": {
        "type": megabytes,
        "default": 100.0,
        "metavar": "MB",
        "help": "for kernel values, or auto (default 100)",
    },
    "-e --tolerance": {"type": number, "help": "when to stop (default 0.001; 0.0001 with --solver linear)"},
    "-h --shrinking": SWITCH | {"default": 1, "help": "set settled rows aside (default 1)"},
    "-b --probability": SWITCH | {"default": 0, "help": "train for probability estimates (default 0)"},
    "--weight": {
        "type": weight,
        "action": "append",
        "default": [],
        "metavar": "LABEL=W",
        "help": "multiply a class's C; also -wLABEL W. `balanced` gives every class the same weight in all",
    },
    "--sample-weight": {"metavar": "COLUMN", "help": "a table's column that multiplies each row's C"},
    "--positive": {
        "metavar": "LABEL",
        "help": "the class of interest (default: the rarer of two, or a one-class model's outliers)",
    },
    "--threshold": {
        "type": threshold,
        "metavar": "NUMBER_OR_SCORE",
        "help": "give the positive label from this probability on; or choose where by cross-validation, to maximise "
        f"{', '.join(MAXIMISED)}, or to keep a floor on {', '.join(FLOORED)}, as in recall=0.9",
    },
    "-v --folds": {"type": int, "help": "cross-validate, and write no model"},
    "--scoring": {"help": "with -v: a score to print as well, such as roc_auc or balanced_accuracy"},
    "--solver": {"choices": SOLVERS, "default": "kernel", "help": "(default kernel)"},
    "--loss": {"help": "for the linear, sgd and nystroem solvers (default hinge, or epsilon_insensitive)"},
    "--vectors": {"type": int, "help": "the most vectors of --solver budget (default 256)"},
    "--components": {"type": int, "help": "the landmarks of --solver nystroem (default 256)"},
    "--stream": FLAG | {"help": "with --solver sgd or budget: train from a shuffled copy on disk, in constant memory"},
    "--checkpoint": {"metavar": "FILE", "help": "save the kernel solver's progress here, and resume from it"},
    "--scale": FLAG | {"help": "scale each feature to [-1, 1], and keep that in the model"},
    "--standardize": FLAG | {"help": "scale each numeric column to mean 0 and variance 1, and keep that in the model"},
    "--max-iter": {"type": int, "help": "the most pair updates, steps or epochs"},
    "--max-time": {"type": number, "metavar": "SECONDS", "help": "wind up after this long"},
    "--seed": {"type": int, "default": 0, "help": "for folds and shuffling (default 0)"},
    "--categorical": {"action": "append", "default": [], "metavar": "COLUMN", "help": "treat a table's column as text"},
}


def _as_in_train(*names: str) -> Options:
    return {flags: TRAIN[flags] for flags in names}


GRID = {
    "type": numbers,
    "action": "extend",
    "metavar": "A,B,...",
    "help": "the values to try (default: a range that suits the data)",
}
TUNE: Options = {
    "-s --type": TRAIN["-s --type"] | {"help": "0 c-svc, 3 epsilon-svr or 6 quantile (default 0)"},
    "-t --kernel": {
        "type": kernels,
        "metavar": "A,B,...",
        "help": f"{_listed(KERNELS)} (default: rbf, and for a table laplacian and linear too)",
    },
    "-c --cost": GRID,
    "-g --gamma": GRID | {"type": gammas},
    "-p --epsilon": GRID,
    "-v --folds": {"type": int, "default": 5, "help": "(default 5)"},
    "--scoring": {
        "help": "one of scikit-learn's scorers, by name (default accuracy or r2; for two classes roc_auc, if "
        "kernels or scalings are searched on a table or there is a --threshold)"
    },
    "--halving": FLAG | {"help": "drop poor candidates on subsamples, as a table's wider search always does"},
    "--no-scaling": FLAG | {"help": "leave a table's columns as they are, and do not search scalings"},
    "--plot": {"metavar": "PICTURE", "help": "draw the scores"},
    "-m --cache-size": TRAIN["-m --cache-size"]
    | {"default": 1024.0, "help": "for kernel values, or auto (default 1024)"},
    **_as_in_train("-e --tolerance", "--solver", "--loss", "--vectors", "--components"),
    **_as_in_train("-d --degree", "-r --coef0", "-h --shrinking", "-b --probability", "--weight"),
    **_as_in_train("--scale", "--standardize", "--max-iter", "--seed", "--categorical"),
    **_as_in_train("--quantile", "--sample-weight", "--positive", "--threshold"),
}
DATA: Options = {
    "--target": {
        "action": "append",
        "default": [],
        "metavar": "COLUMN",
        "help": "a table's target, by name or position from 1, or several: a,b (default: the last)",
    },
    "--drop": {
        "action": "append",
        "default": [],
        "metavar": "COLUMN",
        "help": "leave a table's column out, or several: a,b",
    },
    "--impute": FLAG | {"help": "fill a table's gaps with the training median or commonest category"},
    "--header": {"action": YesOrNo, "help": "whether a table has one (default: detect)"},
    "--delimiter": {"help": "of a table (default: detect)"},
    "--decimal": {"choices": (".", ","), "metavar": "MARK", "help": "of a table: . or , (default: detect)"},
    "--dates": {"choices": ("dmy", "mdy", "ymd"), "help": "the order in a table's dates (default: detect)"},
    "--index-base": {"type": int, "choices": (0, 1), "help": "of an svmlight file (default: as in training)"},
}
RUNNING: Options = {
    "-q --quiet": FLAG | {"help": "print no results"},
    "--json": FLAG | {"help": "print the results as JSON"},
    "-j --jobs": {"type": int, "help": "threads (default: all cores)"},
}
SCALE: Options = {
    "-l --lower": {"type": number, "default": -1.0, "help": "(default -1)"},
    "-u --upper": {"type": number, "default": 1.0, "help": "(default 1)"},
    "-y --target-range": {"type": limits, "metavar": "LOWER UPPER", "help": "scale the targets too"},
    "-s --save": {"metavar": "FILE", "help": "write the ranges"},
    "-r --restore": {"metavar": "FILE", "help": "use saved ranges, and their limits"},
}
PREDICT: Options = {
    "-b --probability": SWITCH | {"default": 0, "help": "write probability estimates (default 0)"},
    "--decision-values": FLAG | {"help": "write them too"},
    "--keep": DATA["--drop"] | {"help": "copy a table's column to the output, or several: a,b"},
}
POSITIVE: Options = {"--positive": TRAIN["--positive"] | {"help": "the class of interest (default: as in training)"}}
EXPLAIN: Options = {
    "--plot": {"metavar": "PICTURE", "help": "draw the columns' importances and the rows' values"},
    "--background": {"metavar": "FILE", "help": "the rows to compare with, such as the training data (default: DATA)"},
    "--background-rows": {"type": int, "default": 50, "help": "the size of their random sample (default 50)"},
    "--rows": {"type": int, "help": "explain a random sample of so many (default: all, or 300 if there is no output)"},
    "--keep": PREDICT["--keep"],
    "--seed": {"type": int, "default": 0, "help": "for the samples (default 0)"},
}
COMPRESS: Options = {
    "--tol": {
        "type": number,
        "help": "the share of labels that may change, or of a regressor's variance that may be lost (default 0.005)",
    },
    "--vectors": {"type": int, "help": "the most vectors to keep, in place of --tol"},
    "--seed": {"type": int, "default": 0, "help": "for the split of the rows, and the samples (default 0)"},
}
PLOT: Options = {
    "--kind": {"choices": ("boundary", "convergence", "losses"), "help": "(default: by the files given)"},
    "--columns": {
        "metavar": "A,B",
        "help": "draw the plane of these two, with the others at their usual values (quoted as in CSV)",
    },
}

# What each command does, its files (a ? marks an optional one), and its flags.
COMMANDS: dict[str, tuple[str, str, Options]] = {
    "train": ("Train a model, as svm-train does.", "data model?", TRAIN | DATA | RUNNING),
    "tune": (
        "Choose C, gamma and epsilon by cross-validation, and for a table the kernel and scaling. Train with the best.",
        "data model?",
        TUNE | DATA | RUNNING,
    ),
    "predict": ("Predict with a model, as svm-predict does.", "data model output", PREDICT | DATA | RUNNING),
    "evaluate": (
        "Score a model on data with targets, beside a model that ignores the features.",
        "data model",
        {"--plot": {"metavar": "PICTURE", "help": "draw the results"}} | POSITIVE | DATA | RUNNING,
    ),
    "explain": (
        "List the columns by how much they move a model's answers, and write each row's Shapley values as CSV.",
        "data model output?",
        EXPLAIN | POSITIVE | DATA | RUNNING,
    ),
    "compress": (
        "Write a kernel model with far fewer vectors, and nearly the same answers on rows like the data's.",
        "data model output",
        COMPRESS | DATA | RUNNING,
    ),
    "scale": ("Scale an svmlight file to standard output, as svm-scale does.", "data", SCALE),
    "info": ("Describe a model.", "model", {"--json": RUNNING["--json"]}),
    "export": (
        "Convert a model: to .fsvm, .onnx, a C header (.h), or else to LIBSVM's or LIBLINEAR's format.",
        "model output",
        {
            "--to": {"choices": FORMATS, "help": "the format, whatever the output's name"},
            "--name": {"help": "what the names in a C header begin with (default: model)"},
            "--inputs": {"choices": ("columns", "matrix"), "help": "the only form that an ONNX graph is to take"},
        },
    ),
    "plot": (
        "Draw a model's boundary, tube or band (with data), its convergence (without), or the losses (with neither).",
        "model? data?",
        {"-o --output": {"required": True, "help": "the picture: .png, .svg or .pdf"}} | PLOT | DATA,
    ),
}


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="fastsvm", description="Support vector machines.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"fastsvm {fastsvm.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {name: _add_command(subparsers, name) for name in COMMANDS}
    if not words or words[0] not in COMMANDS:
        return parser.parse_args(words)
    name, *rest = words
    _, _, options = COMMANDS[name]
    start = argparse.Namespace(command=name, notes={})  # `notes` gathers what --json prints beside the results
    return commands[name].parse_intermixed_args(list(_joined(rest, options)), start)


def _add_command(subparsers: Any, name: str) -> argparse.ArgumentParser:
    summary, files, options = COMMANDS[name]
    command: argparse.ArgumentParser = subparsers.add_parser(
        name, help=summary, description=summary, add_help=False, allow_abbrev=False
    )
    help_flags = ["--help"] if "-h --shrinking" in options else ["--help", "-h"]
    command.add_argument(*help_flags, action="help", help="show this text")
    for file in files.split():
        command.add_argument(file.rstrip("?"), nargs="?" if file.endswith("?") else None)
    for spellings, settings in options.items():
        flags = spellings.split()
        repeating: dict[str, Any] = {} if flags[0] in LIBSVM_FLAGS else {"action": Once}
        command.add_argument(*flags, **repeating | settings)
    return command


def _joined(words: Sequence[str], options: Options) -> Iterator[str]:
    """Tie each flag to its value, which argparse would take for a flag if it is like -1e-3."""
    long_forms = _flags_with_values(options)
    rest = iter(words)
    for word in rest:
        if word == "--":
            yield word
            yield from rest
        elif word.startswith("-w") and "--weight" in long_forms:
            factor = next(rest, "")
            is_balanced = word == "-w" and factor == "balanced"
            yield "--weight=balanced" if is_balanced else f"--weight={word[2:]}={factor}"
        elif word in long_forms:
            value = next(rest, None)
            if value is not None and long_forms[word] == "--target-range":  # it takes two
                value += " " + next(rest, "")
            yield word if value is None else f"{long_forms[word]}={value}"
        else:
            yield word


def _flags_with_values(options: Options) -> dict[str, str]:
    """The long form of each flag that takes a value."""
    long_forms: dict[str, str] = {}
    for spellings, settings in options.items():
        flags = spellings.split()
        if settings.get("action") in (None, "append", "extend"):
            long_forms |= dict.fromkeys(flags, flags[-1])
    return long_forms
