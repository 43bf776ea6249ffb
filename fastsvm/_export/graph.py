"""A builder of ONNX graphs. Its users keep to operators that mean the same in every opset from 13 on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsvm._runtime.optional import optional

LEAST_OPSET = 13
OPSET = 17
ML_OPSET = 2
ML_DOMAIN = "ai.onnx.ml"


class Graph:
    """Nodes and constants as they are being added. A value is known by its name, and `new_name` gives unused ones."""

    def __init__(self, new_name: Callable[[], str]) -> None:
        self.onnx = optional("onnx", "onnx")
        self.new_name = new_name
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its result's name. An input is a value's name or a constant."""
        return self.add_into([self.new_name()], operator, *inputs, **attributes)[0]

    def add_into(self, results: list[str], operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Add a node whose results have the given names, and return those."""
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(self.onnx.helper.make_node(operator, names, results, **attributes))
        return results

    def constant(self, value: Any) -> str:
        name = self.new_name()
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def cast(self, value: str, dtype: Any = np.float64) -> str:
        return self.add("Cast", value, to=self._code(dtype))

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, np.array(shape, np.int64))

    def gather(self, value: Any, places: Any, axis: int = 0) -> str:
        if not isinstance(places, str):
            places = np.asarray(places, np.int64)
        return self.add("Gather", value, places, axis=axis)

    def sum(self, value: str, axis: int = 1, keeps_axis: bool = True) -> str:
        return self.add("ReduceSum", value, np.array([axis], np.int64), keepdims=int(keeps_axis))

    def declare(
        self, name: str, dtype: Any, shape: Sequence[int | str] | None = None, is_optional: bool = False
    ) -> Any:
        """An entry for a graph's list of inputs or outputs."""
        helper = self.onnx.helper
        kind = helper.make_tensor_type_proto(self._code(dtype), shape)
        if is_optional:
            kind = helper.make_optional_type_proto(kind)
        return helper.make_value_info(name, kind)

    def close(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        return self.onnx.helper.make_graph(self.nodes, name, inputs, outputs, self.constants)

    def either(self, condition: str, if_so: Callable[["Graph"], str], if_not: Callable[["Graph"], str]) -> str:
        """A float64 result from one of two branches."""
        branches = {}
        for name, build in (("then_branch", if_so), ("else_branch", if_not)):
            inner = Graph(self.new_name)
            result = inner.declare(build(inner), np.float64)
            branches[name] = inner.close(name, [], [result])
        return self.add("If", condition, **branches)

    def loop(self, most: int, step: Callable[..., tuple[str | None, list[str]]], *state: str) -> list[str]:
        """Add a loop of at most `most` turns over some float64 state, and return the last state.

        `step(graph, turn, *state)` builds its body. It gives whether to go on (None is always), and the next state.
        """
        inner = Graph(self.new_name)
        turn = self.new_name()
        goes_on = self.new_name()
        names = [self.new_name() for _ in state]
        condition, results = step(inner, turn, *names)
        if condition is None:
            condition = inner.add("Or", goes_on, True)
        inputs = [inner.declare(turn, np.int64, []), inner.declare(goes_on, bool, [])]
        inputs += [inner.declare(name, np.float64) for name in names]
        outputs = [inner.declare(condition, bool, [])]
        outputs += [inner.declare(name, np.float64) for name in results]
        body = inner.close("loop", inputs, outputs)
        last_state = [self.new_name() for _ in state]
        return self.add_into(last_state, "Loop", np.int64(most), True, *state, body=body)

    def _code(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
