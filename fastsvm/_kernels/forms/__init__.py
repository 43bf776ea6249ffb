"""The forms in which the tile can compute a kernel, and the choice among them. Each is one class, in its own file."""

from fastsvm._core.runtime import Team
from fastsvm._kernels.forms.base import NarrowForm, PlainForm
from fastsvm._kernels.forms.bits import Bits
from fastsvm._kernels.forms.dense import Dense
from fastsvm._kernels.forms.distance import Distance
from fastsvm._kernels.forms.grid import Grid
from fastsvm._kernels.forms.indexed import Indexed
from fastsvm._kernels.forms.rounded import Rounded
from fastsvm._kernels.forms.sparse import Sparse
from fastsvm._kernels.forms.split import Split
from fastsvm._kernels.placing import PlacedRows

# Each list is in order of preference.
PLAIN_FORMS: list[type[PlainForm]] = [Distance, Indexed, Sparse, Split, Dense]
NARROW_FORMS: list[type[NarrowForm]] = [Bits, Grid, Rounded]


def in_plain_form(rows: PlacedRows, team: Team) -> PlainForm:
    """The rows in the first form that can compute their kernel here and suits them, or else in the first that can."""
    able = [form for form in PLAIN_FORMS if form.runs_on(rows.isa) and form.takes(rows.kernel)]
    for form in able:
        if form.suits(rows):
            return form(rows, team)
    return able[0](rows, team)
