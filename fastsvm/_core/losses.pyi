from collections.abc import Mapping

from fastsvm._runtime.arrays import Floats

Loss: Mapping[str, int]  # an enumeration, used only by name

def measure_margins(loss: int, margins: Floats) -> Floats: ...
