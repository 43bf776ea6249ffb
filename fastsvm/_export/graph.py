"""A builder of ONNX graphs. Its users keep to operators that mean the same in every opset from 13 on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastsvm._runtime.optional import optional

LEAST_OPSET, OPSET, ML_OPSET, ML_DOMAIN = 13, 17, 2, "ai.onnx.ml"


class Graph:
    def __init__(self, new_name: Callable[[], str]) -> None:
        self.onnx, self.new_name = optional("onnx", "onnx"), new_name
        self.nodes, self.constants = list[Any](), list[Any]()

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a node's name or a constant. Returns the result's name."""
        return self.add_into([self.new_name()], operator, *inputs, **attributes)[0]

    def add_into(self, results: list[str], operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(self.onnx.helper.make_node(operator, names, results, **attributes))
        return results

    def constant(self, value: Any) -> str:
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name := self.new_name()))
        return name

    def cast(self, value: str, dtype: Any = np.float64) -> str:
        return self.add("Cast", value, to=self._code(dtype))

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, np.array(shape, np.int64))

    def gather(self, value: Any, places: Any, axis: int = 0) -> str:
        return self.add("Gather", value, places if isinstance(places, str) else np.asarray(places, np.int64), axis=axis)

    def sum(self, value: str, axis: int = 1, keeps_axis: bool = True) -> str:
        return self.add("ReduceSum", value, np.array([axis], np.int64), keepdims=int(keeps_axis))

    def declare(
        self, name: str, dtype: Any, shape: Sequence[int | str] | None = None, is_optional: bool = False
    ) -> Any:
        """An entry for a graph's list of inputs or outputs."""
        helper = self.onnx.helper
        kind = helper.make_tensor_type_proto(self._code(dtype), shape)
        return helper.make_value_info(name, helper.make_optional_type_proto(kind) if is_optional else kind)

    def close(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        return self.onnx.helper.make_graph(self.nodes, name, inputs, outputs, self.constants)

    def either(self, condition: str, if_so: Callable[["Graph"], str], if_not: Callable[["Graph"], str]) -> str:
        """A float64 result from one of two branches."""
        branches = {}
        for name, build in (("then_branch", if_so), ("else_branch", if_not)):
            inner = Graph(self.new_name)
            branches[name] = inner.close(name, [], [inner.declare(build(inner), np.float64)])
        return self.add("If", condition, **branches)

    def loop(self, most: int, step: Callable[..., tuple[str | None, list[str]]], *state: str) -> list[str]:
        """`step(graph, turn, *state)` gives whether to go on (None is always), and the next float64 state."""
        inner, (turn, goes_on, *names) = Graph(self.new_name), (self.new_name() for _ in range(len(state) + 2))
        condition, results = step(inner, turn, *names)
        inputs = [inner.declare(turn, np.int64, []), inner.declare(goes_on, bool, [])]
        inputs += [inner.declare(name, np.float64) for name in names]
        outputs = [inner.declare(condition or inner.add("Or", goes_on, True), bool, [])]
        outputs += [inner.declare(name, np.float64) for name in results]
        body = inner.close("loop", inputs, outputs)
        return self.add_into([self.new_name() for _ in state], "Loop", np.int64(most), True, *state, body=body)

    def _code(self, dtype: Any) -> int:
        return int(self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
