"""From a model value and rows to answers. `from fastsvm import SVC` loads none of it.

`predictor` is the way in, and `plan` chooses among the evaluators that the other modules define.
"""

from typing import TYPE_CHECKING

from fastsvm._runtime.optional import submodules_on_demand

if TYPE_CHECKING:
    from fastsvm._predict import plan, predictor, rows, sphere  # noqa: F401
else:
    __getattr__ = submodules_on_demand(__name__)
