"""Tables, in three steps.

*Read* (`read_text`, `read_frames`) turns any container into the same typed columns. *Learn* (`learn`) runs once, on
the training data, and gives a schema. *Apply* (`apply`) follows the schema, and what does not fit it is an error that
names the cell. `records` is apply's shortcut for a few dicts.
"""

from typing import TYPE_CHECKING

from fastsvm._runtime.optional import submodules_on_demand

if TYPE_CHECKING:
    from fastsvm._tables import in_memory, records  # noqa: F401
else:
    __getattr__ = submodules_on_demand(__name__)
