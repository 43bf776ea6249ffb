"""Figures that go straight to a file, without pyplot."""

import os
from typing import Any

from fastsvm._files import replacing
from fastsvm._runtime.optional import optional


def new_figure(path: str) -> Any:
    figure = optional("matplotlib.figure", "plot").Figure(figsize=(7.5, 5), layout="constrained")
    if _format_of(path) not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"The format of {path} is not supported. Use .png, .svg or .pdf.")
    return figure


def save_figure(figure: Any, path: str) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=_format_of(path), dpi=130)


def _format_of(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower() or "png"
