from fastsvm._core.design import Design
from fastsvm._core.hinges import Hinges
from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Floats

class DualDescent:
    def __init__(self, hinges: Hinges, is_free: bool, seed: int) -> None: ...
    def run(self, w: Floats, goal: float, most_passes: float) -> float: ...

def lasso(
    columns: Design,
    weights: Floats,
    pull: Floats,
    penalties: Floats,
    w: Floats,
    goal: float,
    most_sweeps: int,
    team: Team,
) -> None: ...
