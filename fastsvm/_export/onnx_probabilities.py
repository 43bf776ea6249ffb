"""Each rule's `probabilities`, as ONNX nodes."""

import numpy as np

from fastsvm._export.graph import Graph
from fastsvm._model.calibration import DENSITY_MARKS, DensityMarks, LossLink, Sigmoids, Softmax
from fastsvm._model.model import Model
from fastsvm._model.pairs import columns_in_order


def probabilities(graph: Graph, model: Model, values: str) -> str:
    """A column for each label, from the values that the calibration takes."""
    if model.classes is not None and len(model.classes) == 1:
        return graph.add("Add", graph.add("Mul", values, 0.0), 1.0)
    if model.couples_pairs:
        return _of_pairs(graph, model, values)
    if isinstance(model.calibration, Softmax):
        return graph.add("Softmax", log_odds(graph, model.calibration, values), axis=1)
    chances = _chances(graph, model.calibration, values)
    if model.has_columns:
        return chances
    if len(model.function.intercepts) == 1:
        return graph.add("Concat", graph.add("Sub", 1.0, chances), chances, axis=1)
    has_any = graph.add("Greater", graph.sum(chances), 0.0)
    chances = graph.add("Where", has_any, chances, 1.0)
    return graph.add("Div", chances, graph.sum(chances))


def _chances(graph: Graph, calibration: Sigmoids | LossLink | DensityMarks, values: str) -> str:
    """Each problem's own probability."""
    if isinstance(calibration, Sigmoids):
        return _clipped(graph, _logistic(graph, log_odds(graph, calibration, values)), 1e-15)
    if isinstance(calibration, DensityMarks):
        passed = graph.sum(graph.cast(graph.add("GreaterOrEqual", values, calibration.marks)))
        return _clipped(graph, graph.add("Div", passed, float(DENSITY_MARKS)), 1e-3)
    if calibration.loss == "log_loss":
        return _logistic(graph, values)
    modified_huber = graph.add("Div", graph.add("Add", values, 1.0), 2.0)
    return _clipped(graph, modified_huber, 0.0)


def log_odds(graph: Graph, calibration: Sigmoids | Softmax, values: str) -> str:
    return graph.add("Sum", graph.add("Mul", values, -calibration.slopes), -calibration.offsets)


def _logistic(graph: Graph, values: str) -> str:
    odds_against = graph.add("Exp", graph.add("Neg", values))
    return graph.add("Div", 1.0, graph.add("Add", odds_against, 1.0))


def _clipped(graph: Graph, chances: str, least: float) -> str:
    return graph.add("Clip", chances, least, 1 - least)


def _of_pairs(graph: Graph, model: Model, values: str) -> str:
    """The classes' probabilities, coupled from those of their pairs."""
    order = model.class_order
    classes = len(order)
    if classes == 2:
        logits = log_odds(graph, model.calibration, graph.add("Neg", values))
        of_both = graph.add("Mul", logits, np.array([1.0, -1.0]))
        return _clipped(graph, _logistic(graph, of_both), 1e-7)
    columns, signs = columns_in_order(order)
    logits = log_odds(graph, model.calibration, values)
    in_order = graph.add("Mul", graph.gather(logits, columns, 1), signs)
    chances = _clipped(graph, _logistic(graph, in_order), 1e-7)
    Q = _disagreement(graph, chances, classes)
    return graph.gather(_minimise_on_simplex(graph, Q, classes), np.argsort(order), 1)


def _disagreement(graph: Graph, chances: str, classes: int) -> str:
    """Each row's matrix Q, for which the classes' probabilities minimise p'Qp. The native `couple` states the method.

    With R[i, j] the chance that class i beats class j, Q[i, j] = -R[i, j] R[j, i] and Q[j, j] = sum_i R[i, j]^2.
    """
    upper = np.triu_indices(classes, 1)
    pairs = len(upper[0])
    places = np.zeros((classes, classes), np.int64)  # of R's entries, in `both`
    places[upper] = np.arange(pairs)
    places.T[upper] = pairs + np.arange(pairs)
    eye = np.eye(classes)
    both = graph.add("Concat", chances, graph.add("Sub", 1.0, chances), axis=1)
    R = graph.add("Mul", graph.gather(both, places, 1), 1 - eye)
    diagonal = graph.add("Mul", graph.sum(graph.add("Mul", R, R)), eye)
    products = graph.add("Mul", R, graph.add("Transpose", R, perm=[0, 2, 1]))
    return graph.add("Sub", diagonal, products)


def _minimise_on_simplex(graph: Graph, Q: str, classes: int) -> str:
    """Each row's p, by sweeps of coordinate descent. All rows sweep together, and a converged one takes steps of 0."""

    def sweep(outer: Graph, _: str, p: str) -> tuple[str, list[str]]:
        Qp = outer.sum(outer.add("Mul", Q, outer.reshape(p, -1, 1, classes)), 2, False)
        pQp = outer.sum(outer.add("Mul", p, Qp))
        errors = outer.add("Abs", outer.add("Sub", Qp, pQp))
        misses = outer.sum(outer.cast(outer.add("GreaterOrEqual", errors, 0.005 / classes)))
        is_moving = outer.add("Min", misses, 1.0)

        def step(inner: Graph, t: str, p: str, Qp: str) -> tuple[None, list[str]]:
            return None, _coordinate_step(inner, Q, classes, t, p, Qp, is_moving)

        goes_on = outer.add("Greater", outer.add("ReduceSum", is_moving, keepdims=0), 0.0)
        swept, _ = outer.loop(classes, step, p, Qp)
        return goes_on, [swept]

    zeros = graph.add("Mul", graph.gather(Q, 0, 1), 0.0)
    uniform = graph.add("Add", zeros, 1 / classes)
    return graph.loop(max(100, classes), sweep, uniform)[0]


def _coordinate_step(graph: Graph, Q: str, classes: int, t: str, p: str, Qp: str, is_moving: str) -> list[str]:
    """p and Qp after p[t] has grown by (p'Qp - Qp[t]) / Q[t, t], and p has been divided by its new sum."""
    add = graph.add
    unit = graph.cast(add("Equal", np.arange(classes, dtype=np.int64), t))
    Q_t = graph.gather(Q, t, 1)
    shortfall = graph.sum(add("Mul", add("Sub", p, unit), Qp))
    shortfall = add("Mul", shortfall, is_moving)
    Q_tt = graph.sum(add("Mul", Q_t, unit))
    size = add("Div", shortfall, Q_tt)

    def moved(old: str, direction: str) -> str:
        stepped = add("Add", old, add("Mul", size, direction))
        return add("Div", stepped, add("Add", size, 1.0))

    return [moved(p, unit), moved(Qp, Q_t)]
