"""What a fit leaves: values, their schema and their stored state. `from fastsvm import SVC` loads none of it."""

from typing import TYPE_CHECKING

from fastsvm._runtime.optional import submodules_on_demand

if TYPE_CHECKING:
    from fastsvm._model import choices, expansion, model, pairs, preprocessing, report, rules, schema, sphere, state  # noqa: F401
else:
    __getattr__ = submodules_on_demand(__name__)
