"""The manual's Python runs, its links lead somewhere, and the examples draw its figures."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from matplotlib.image import imread

from docs import make_benchmarks
from fastsvm._kernels import KERNELS
from tests.sweeps import long, sweep

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FIGURES = sorted(ROOT.glob("docs/figures/*.png"))
BLOCKS = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
]


@pytest.mark.parametrize("code", BLOCKS)
def test_code_block(code, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    with patch.dict(KERNELS):  # one block adds a kernel
        exec(code, {})


def ink(path):
    """How dark each colour is, in blocks of 16 pixels."""
    darkness = 1 - imread(path)[..., :3]
    rows, columns = (size // 16 for size in darkness.shape[:2])
    return darkness[: 16 * rows, : 16 * columns].reshape(rows, 16, columns, 16, 3).mean(axis=(1, 3))


@pytest.mark.parametrize("figure", sweep(FIGURES, quick=FIGURES[:1]), ids=lambda path: path.stem)
def test_the_manuals_figure_is_what_its_script_draws(figure, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / f"{figure.stem}.py"))
    drawn, shown = ink(tmp_path / figure.name), ink(figure)
    assert np.abs(drawn - shown).sum() < 0.2 * shown.sum()  # another matplotlib may move things by a pixel or two


def test_the_demo(capsys):
    runpy.run_path(str(ROOT / "examples" / "letter.py"))
    assert float(re.search(r"unseen rows: (.*)%", capsys.readouterr().out)[1]) > 97


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_benchmarks_are_the_saved_runs():
    page = make_benchmarks.PAGE.read_text("utf-8")
    assert make_benchmarks.updated(page) == page


@pytest.mark.long
def test_the_walkthrough(tmp_path):
    """Each block of output is part of what the commands before it print. Only the first is meant to fail."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shell = f'fastsvm() {{ PYTHONPATH={shlex.quote(str(ROOT))} {shlex.quote(sys.executable)} -m fastsvm "$@"; }}\n'
    for kind, block in re.findall(r"```(sh|text)\n(.*?)```", (ROOT / "docs/walkthrough.md").read_text(), re.S):
        if kind == "sh":
            ran = subprocess.run(["sh", "-ec", shell + block], cwd=tmp_path, capture_output=True, text=True)
            assert bool(ran.returncode) == ("awk" in block), ran.stderr
        else:
            assert [line for line in block.splitlines() if line not in ran.stdout + ran.stderr] == []
    assert (tmp_path / "species.csv").read_text().startswith("Individual ID,prediction,probability_Adelie")


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        long("domain_kernels", r"laplacian +9\d"),
        ("novelty", r"SVDD flags \d% of them, and [6-9]\d%"),
        ("several_outputs", r"right for 9\d"),
        long("significance", r"p = 0.005"),
        ("explanation", r"\+\d.\d\d  Culmen Length"),
    ],
)
def test_examples(name, pattern, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert re.search(pattern, capsys.readouterr().out)


def test_mapie_keeps_the_coverage_that_the_models_own_answers_lack(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("logging.disable", lambda level: None)  # it would outlast the test
    runpy.run_path(str(ROOT / "examples" / "coverage_kept.py"))
    own_band, band, likeliest, sets = map(float, re.findall(r"(\d+\.\d)%", capsys.readouterr().out))
    assert max(own_band, likeliest) < 86
    assert [band, sets] == pytest.approx([90, 90], abs=2)
