from fastsvm._core.design import Design
from fastsvm._core.team import Team
from fastsvm._runtime.arrays import Floats, Indices

def project(V: Floats) -> None: ...
def sweep(
    design: Design, order: Indices, rows: Indices, labels: Indices, costs: Floats, P: Floats, W: Floats, team: Team
) -> tuple[Floats, Floats]: ...
