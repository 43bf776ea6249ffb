"""The `train` command that some options stand for."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from fastsvm._cli.arguments import DATA, KERNELS, TRAIN, TYPES

NOT_OF_THE_MODEL = ("--folds", "--scoring", "--cache-size")
NAMES = {"--type": TYPES, "--kernel": KERNELS}


def train_command(options: Namespace, model: str) -> str:
    """It has every flag that is not at its default, quoted for a POSIX shell."""
    words = ["fastsvm", "train"]
    for spellings, settings in (TRAIN | DATA).items():
        flag = spellings.split()[-1]
        value = getattr(options, flag[2:].replace("-", "_"), None)
        if flag not in NOT_OF_THE_MODEL and value is not None and value != settings.get("default"):
            words += _words(flag, value, settings.get("action"))
    files = [options.data, model]
    if any(name.startswith("-") and name != "-" for name in files):
        words.append("--")
    return shlex.join(words + files)


def _words(flag: str, value: Any, action: Any) -> Iterator[str]:
    if flag == "--header":
        yield flag if value else "--no-header"
    elif action == "store_true":
        yield from [flag] * value
    else:
        for each in value if action == "append" else [value]:
            yield flag
            yield NAMES[flag][each] if flag in NAMES else _spelled(each)


def _spelled(value: Any) -> str:
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, list):
        return ",".join(map(_spelled, value))
    if type(value) is tuple:  # a label and its weight
        return "=".join(map(_spelled, value))
    return str(value)
