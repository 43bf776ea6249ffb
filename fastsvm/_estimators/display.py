"""An estimator in a notebook, in the manner of scikit-learn's. It has no script, and `_table` escapes every cell."""

import math
import reprlib
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

from fastsvm._model.report import Report, tabulate

LONGEST_VALUE = 120
STYLE = """<style>
.fastsvm { display: inline-block; max-width: 100%; overflow-x: auto; border: 1px dotted #555; border-radius: .25em;
  font-family: monospace; color: #000; background: #fff5e6 }
.fastsvm.fitted { background: #f0f8ff }
.fastsvm > summary { padding: .5em; cursor: pointer; font-weight: bold; background: #ffe0b3 }
.fastsvm.fitted > summary { background: #d4ebff }
.fastsvm > summary span { float: right; margin-left: 2em; font-weight: normal }
.fastsvm-part { padding: .3em .5em; text-align: left; font-family: monospace }
.fastsvm-part > summary { cursor: pointer }
.fastsvm-part table { width: 100%; margin: .3em 0; border-collapse: collapse; color: #000; font-size: inherit }
.fastsvm-part table tbody tr td { padding: .15em .6em; text-align: left; border: 1px solid #ccc; background: #fff }
.fastsvm-part table tbody tr.marked td { color: #c43e00 }
</style>"""


class Row(NamedTuple):
    name: str
    text: str
    is_marked: bool = False


class Parts(NamedTuple):
    """What scikit-learn's diagram of a Pipeline or a search puts in our box."""

    html: str

    def _repr_html_inner(self) -> str:
        return STYLE + self.html


def box(estimator: Any, changed: Sequence[str]) -> str:
    state = "fitted" if estimator._is_fitted else "not-fitted"
    title = f"<summary>{escape(type(estimator).__name__)}<span>{state.replace('-', ' ')}</span></summary>"
    return f'{STYLE}<details class="fastsvm {state}" open>{title}{parts(estimator, changed).html}</details>'


def parts(estimator: Any, changed: Sequence[str]) -> Parts:
    """The tables of the parameters, and of any fit. Parameters that were `changed` come first, and are marked."""
    parameters = sorted(estimator.get_params(deep=False).items(), key=lambda item: item[0] not in changed)
    html = _table("Parameters", [Row(name, _short(value), name in changed) for name, value in parameters])
    if estimator._is_fitted:
        html += _table("Fit report", _report(estimator), is_open=True)
        attributes = sorted(vars(estimator).items())
        html += _table(
            "Fitted attributes", [Row(name, _short(value)) for name, value in attributes if _is_listed(name)]
        )
    return Parts(html)


def _is_listed(attribute: str) -> bool:
    """Is it a public fitted attribute? The report has a table of its own."""
    return attribute.endswith("_") and not attribute.startswith("_") and attribute != "report_"


def _table(title: str, rows: Iterable[Row], is_open: bool = False) -> str:
    body = ""
    for row in rows:
        mark = ' class="marked"' if row.is_marked else ""
        body += f"<tr{mark}><td>{escape(row.name)}</td><td>{escape(row.text)}</td></tr>"
    if not body:
        return ""
    state = " open" if is_open else ""
    head = f'<details class="fastsvm-part"{state}><summary>{title}</summary>'
    return f"{head}<table><tbody>{body}</tbody></table></details>"


def _short(value: Any) -> str:
    shape = getattr(value, "shape", ())
    if len(shape) > 1 or math.prod(shape) > 10:
        return f"{type(value).__name__} of shape {shape}"
    shortener = reprlib.Repr()
    shortener.maxstring = shortener.maxother = LONGEST_VALUE
    return shortener.repr(value.tolist() if hasattr(value, "tolist") else value)


def _count_vectors(model: Any) -> int | None:
    if hasattr(model, "support_"):
        return len(model.support_)
    return model.support_vectors_.shape[0] if hasattr(model, "support_vectors_") else None


def _report(estimator: Any) -> list[Row]:
    model = getattr(estimator, "best_estimator_", estimator)
    best = getattr(estimator, "best_params_", {})
    figures = {f"best {name}": x for name, x in best.items()} | {"best score": getattr(estimator, "best_score_", None)}
    figures |= {
        "features": getattr(model, "n_features_in_", None),
        "classes": len(model.classes_) if hasattr(model, "classes_") else None,
        "support vectors": _count_vectors(model),
    }
    reports: Sequence[Report] = getattr(model, "report_", ())
    rows = []
    if len(reports):
        table = tabulate(reports)
        statuses = table["status"].tolist()
        for status in sorted(set(statuses)):
            text = status
            if len(statuses) > 1:
                text += f" in {statuses.count(status):,} of {len(statuses):,} problems"
            rows.append(Row("status", text, is_marked=status not in ("converged", "unknown")))
        if statuses[0] != "unknown":
            figures |= {"largest violation": table["violation"].max(), "largest duality gap": table["gap"].max()}
            figures |= {"iterations": int(table["iterations"].sum()), "seconds": table["seconds"].sum()}
    rows += [Row(name, _figure(value)) for name, value in figures.items()]
    return [row for row in rows if row.text]


def _figure(value: Any) -> str:
    """A figure as text, which is empty for one that is missing."""
    if value is None:
        return ""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else _short(value)
