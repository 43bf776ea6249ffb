"""The dense form: a term for every feature, as in a product of matrices."""

from fastsvm._core.kernel import Term
from fastsvm._kernels.forms.base import PlainForm
from fastsvm._kernels.placing import PlacedRows
from fastsvm._kernels.recipe import TileRecipe


class Dense(PlainForm):
    name = "dense"
    suits_batches = True

    @classmethod
    def takes(cls, kernel: TileRecipe) -> bool:
        """The tile has products, and overlaps of values that are not negative."""
        if kernel.term == Term.OVERLAP:
            return not kernel.takes_negatives
        return kernel.term == Term.PRODUCT

    @classmethod
    def suits(cls, rows: PlacedRows) -> bool:
        return True
