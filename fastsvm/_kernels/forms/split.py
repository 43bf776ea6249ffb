"""The split form: long, dense rows on Intel's matrix unit (AMX), with each value as two bfloat16 parts.

src/simd/split.h has the tile. Float64 values come from the dense one.
"""

from fastsvm._core.kernel import Term
from fastsvm._core.runtime import DEPTH, claim_matrix_unit
from fastsvm._kernels.forms.base import PlainForm
from fastsvm._kernels.placing import PlacedRows
from fastsvm._kernels.recipe import TileRecipe
from fastsvm._planning import routes

SPLIT_ROUNDINGS = 256 + 33  # of both sides' 17 bits, and of the matrix unit's sum over one piece


class Split(PlainForm):
    name = "split"
    is_rough = True
    float64_twin = "dense"

    @classmethod
    def runs_on(cls, isa: str) -> bool:
        return isa == "amx"

    @classmethod
    def takes(cls, kernel: TileRecipe) -> bool:
        return kernel.term == Term.PRODUCT and not kernel.is_scale_free

    @classmethod
    def suits(cls, rows: PlacedRows) -> bool:
        """The system is asked for the unit last, because its grant changes the whole process."""
        return routes.repays_matrix_unit(rows.matrix.features) and claim_matrix_unit()

    @property
    def depth(self) -> int:
        return SPLIT_ROUNDINGS + self.rows.matrix.features // DEPTH
