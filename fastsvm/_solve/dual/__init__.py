"""The kernel estimators' dual problem. `from fastsvm import SVC` loads none of it."""

from typing import TYPE_CHECKING

from fastsvm._runtime.optional import submodules_on_demand

if TYPE_CHECKING:
    from fastsvm._solve.dual import (  # noqa: F401
        assembly,
        checkpoint,
        checkpoint_migration,
        formulations,
        schedule,
        seeding,
        shortcut,
        solution,
    )
else:
    __getattr__ = submodules_on_demand(__name__)
