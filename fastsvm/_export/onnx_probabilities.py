"""Each rule's `probabilities`, as ONNX nodes."""

import numpy as np

from fastsvm._export.graph import Graph
from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks, LossLink, Sigmoids
from fastsvm._model.model import Model
from fastsvm._model.pairs import columns_in_order
from fastsvm._model.rules import OneVsOne


def probabilities(graph: Graph, model: Model, values: str) -> str:
    rule, calibration, problems = model.rule, model.calibration, len(model.function.intercepts)
    if model.classes is not None and len(model.classes) == 1:
        return graph.add("Add", graph.add("Mul", values, 0.0), 1.0)
    if isinstance(rule, OneVsOne):
        return _of_pairs(graph, model, values)
    chances = _chances(graph, calibration, values)
    if model.has_columns:
        return chances
    if problems == 1:
        return graph.add("Concat", graph.add("Sub", 1.0, chances), chances, axis=1)
    has_any = graph.add("Greater", graph.sum(chances), 0.0)
    chances = graph.add("Where", has_any, chances, 1.0)
    return graph.add("Div", chances, graph.sum(chances))


def _chances(graph: Graph, calibration: Sigmoids | LossLink | DensityMarks, values: str) -> str:
    if isinstance(calibration, Sigmoids):
        return _clipped(graph, _logistic(graph, _log_odds(graph, calibration, values)), 1e-15)
    if isinstance(calibration, DensityMarks):
        passed = graph.sum(graph.cast(graph.add("GreaterOrEqual", values, calibration.marks)))
        return _clipped(graph, graph.add("Div", passed, float(DENSITY_MARKS)), 1e-3)
    if calibration.loss == "log_loss":
        return _logistic(graph, values)
    return _clipped(graph, graph.add("Div", graph.add("Add", values, 1.0), 2.0), 0.0)


def _log_odds(graph: Graph, sigmoids: Sigmoids, values: str) -> str:
    return graph.add("Sum", graph.add("Mul", values, -sigmoids.slopes), -sigmoids.offsets)


def _logistic(graph: Graph, values: str) -> str:
    return graph.add("Div", 1.0, graph.add("Add", graph.add("Exp", graph.add("Neg", values)), 1.0))


def _clipped(graph: Graph, chances: str, least: float) -> str:
    return graph.add("Clip", chances, least, 1 - least)


def _of_pairs(graph: Graph, model: Model, values: str) -> str:
    order = model.class_order
    if (classes := len(order)) == 2:
        log_odds = _log_odds(graph, model.calibration, graph.add("Neg", values))
        return _clipped(graph, _logistic(graph, graph.add("Mul", log_odds, np.array([1.0, -1.0]))), 1e-7)
    columns, signs = columns_in_order(order)
    log_odds = graph.add("Mul", graph.gather(_log_odds(graph, model.calibration, values), columns, 1), signs)
    Q = _disagreement(graph, _clipped(graph, _logistic(graph, log_odds), 1e-7), classes)
    return graph.gather(_minimise_on_simplex(graph, Q, classes), np.argsort(order), 1)


def _disagreement(graph: Graph, chances: str, classes: int) -> str:
    """Each row's Q. `couple`, in predict/coupling.pxi, states the method."""
    places, sides, eye = np.zeros((classes, classes), np.int64), np.triu_indices(classes, 1), np.eye(classes)
    places[sides] = np.arange(pairs := len(sides[0]))
    places.T[sides] = pairs + np.arange(pairs)
    both = graph.add("Concat", chances, graph.add("Sub", 1.0, chances), axis=1)
    R = graph.add("Mul", graph.gather(both, places, 1), 1 - eye)
    diagonal = graph.add("Mul", graph.sum(graph.add("Mul", R, R)), eye)
    return graph.add("Sub", diagonal, graph.add("Mul", R, graph.add("Transpose", R, perm=[0, 2, 1])))


def _minimise_on_simplex(graph: Graph, Q: str, classes: int) -> str:
    """All the rows sweep together, and one that has converged takes steps of 0."""

    def sweep(outer: Graph, _: str, p: str) -> tuple[str, list[str]]:
        Qp = outer.sum(outer.add("Mul", Q, outer.reshape(p, -1, 1, classes)), 2, False)
        errors = outer.add("Abs", outer.add("Sub", Qp, outer.sum(outer.add("Mul", p, Qp))))
        misses = outer.sum(outer.cast(outer.add("GreaterOrEqual", errors, 0.005 / classes)))
        is_moving = outer.add("Min", misses, 1.0)

        def step(inner: Graph, t: str, p: str, Qp: str) -> tuple[None, list[str]]:
            unit, Q_t = inner.cast(inner.add("Equal", np.arange(classes, dtype=np.int64), t)), inner.gather(Q, t, 1)
            shortfall = inner.sum(inner.add("Mul", inner.add("Sub", p, unit), Qp))
            size = inner.add("Div", inner.add("Mul", shortfall, is_moving), inner.sum(inner.add("Mul", Q_t, unit)))
            moved = (inner.add("Add", old, inner.add("Mul", size, by)) for old, by in ((p, unit), (Qp, Q_t)))
            return None, [inner.add("Div", each, inner.add("Add", size, 1.0)) for each in moved]

        goes_on = outer.add("Greater", outer.add("ReduceSum", is_moving, keepdims=0), 0.0)
        return goes_on, outer.loop(classes, step, p, Qp)[:1]

    uniform = graph.add("Add", graph.add("Mul", graph.gather(Q, 0, 1), 0.0), 1 / classes)
    return graph.loop(max(100, classes), sweep, uniform)[0]
