"""The contract of the tile's forms: each form, with each kernel that it takes, on each sample that suits it.

The forms and the kernels come from the package's own lists. A new form needs a sample here only if none suits it.
"""

from functools import cache

import numpy as np
import pytest
from scipy import sparse

from fastsvm._core.kernel import Expansion, form_names
from fastsvm._core.runtime import Team
from fastsvm._kernels import KERNELS, TILED_KERNEL, make_kernel
from fastsvm._kernels.bind import centre_and_place
from fastsvm._kernels.forms import NARROW_FORMS, PLAIN_FORMS, in_plain_form
from fastsvm._kernels.forms.base import Purpose
from fastsvm._kernels.tiles import BoundTiles
from fastsvm._runtime.columns import UsedColumns
from tests.kernels import contract
from tests.kernels.contract import PARAMETERS, ROWS
from tests.reference import kernel_matrix

FORMS = {form.name: form for form in [*PLAIN_FORMS, *NARROW_FORMS]}
TILED_KERNELS = {name: make_kernel(name, **PARAMETERS) for name in KERNELS if TILED_KERNEL.accepts(name)}
PAIRS = [(form, name) for form in FORMS for name in TILED_KERNELS if FORMS[form].takes(TILED_KERNELS[name])]
OTHERS = 37  # rows of a sample that are not bound, and serve as targets
EVERY_ROW = np.arange(ROWS)
rng = np.random.default_rng(0)


def normal(features, density):
    shape = (ROWS + OTHERS, features)
    return rng.normal(size=shape) * (rng.random(shape) < density) / np.sqrt(features * density / 4)


def ones_and_zeros(features):
    """Rows of every density, from empty to full."""
    densities = np.append(np.linspace(0, 1, ROWS), np.linspace(0, 1, OTHERS))
    return 1.0 * (rng.random((ROWS + OTHERS, features)) < densities[:, None])


SAMPLES = {
    "short": normal(19, 1),
    "mostly zeros": normal(40, 0.2),
    "text": normal(600, 0.015),
    "far apart": normal(5, 1) + 1e6 * (np.arange(ROWS + OTHERS) % 2)[:, None],
    "pixels": rng.integers(256, size=(ROWS + OTHERS, 150)) / 1000,
    "fingerprints": ones_and_zeros(167),
    "embeddings": normal(131, 1),
}


def rows_of(sample, kernel):
    return SAMPLES[sample] if kernel.takes_negatives else np.abs(SAMPLES[sample])


@cache
def reference(sample, kernel_name):
    """The kernel from the bound rows to all the sample's rows, by its plain formula in float64."""
    X = rows_of(sample, TILED_KERNELS[kernel_name])
    return kernel_matrix(X[:ROWS], X, kernel_name, **PARAMETERS)


def placed(kernel, X):
    return centre_and_place(kernel, X, UsedColumns(X), may_shift=False, centre=None, team=Team(1))


def bind_in(form, rows, purpose):
    """The rows in this form if it suits them, even where another is preferred. Otherwise None."""
    chosen = in_plain_form(rows, Team(1))
    if form in PLAIN_FORMS:
        is_suited = type(chosen) is form or form.suits(rows)
        return BoundTiles(form(rows, Team(1))) if is_suited else None
    narrow = form.pack(chosen, purpose, Team(1)) if form.suits(chosen) else None
    return None if narrow is None else BoundTiles(chosen, narrow)


def cases(form, kernel, container, purpose):
    """Each sample that suits the form: its name, and the kernel bound to it."""
    for sample in SAMPLES:
        X = container(rows_of(sample, kernel)[:ROWS])
        bound = bind_in(form, placed(kernel, X), purpose)
        if bound is not None:
            yield sample, bound


def triples():
    """Each pair with each container. The container only changes how rows are read, so a few kernels test it quickly."""
    for form, name in PAIRS:
        yield pytest.param(form, name, np.asarray)
        yield pytest.param(form, name, sparse.csr_matrix, marks=[] if name in ("rbf", "minmax") else pytest.mark.long)


@pytest.fixture
def form(request, isa, monkeypatch):
    form = FORMS[request.param]
    if not form.runs_on(isa):
        pytest.skip(f"This instruction set has no {form.name} form.")
    if form in NARROW_FORMS:  # a matrix unit would take the rows first
        monkeypatch.setattr("fastsvm._kernels.forms.split.claim_matrix_unit", lambda: False)
    return form


def test_each_form_has_one_entry_in_the_native_table():
    assert sorted(form.name for form in [*PLAIN_FORMS, *NARROW_FORMS]) == sorted(form_names())


@pytest.mark.parametrize("form", FORMS, indirect=True)
def test_a_fit_would_choose_it_for_some_sample(form, monkeypatch):
    monkeypatch.setattr("fastsvm._planning.routes.ROUNDED_VALUES", 10)
    chosen = set()
    for kernel in TILED_KERNELS.values():
        for sample in SAMPLES:
            bound = kernel.bind(np.tile(rows_of(sample, kernel), (3, 1)), Team(1))
            narrow = bound.narrowed(Purpose.TRAINING, 10**6, Team(1))
            chosen.add((narrow or bound).form)
    assert form.name in chosen


@pytest.mark.parametrize(("form", "kernel_name", "container"), list(triples()), indirect=["form"])
@pytest.mark.quick_one_in(5)
def test_the_contract(form, kernel_name, container):
    kernel = TILED_KERNELS[kernel_name]
    purposes = form.purposes if form in NARROW_FORMS else [Purpose.TRAINING]
    for purpose in purposes:
        found = dict(cases(form, kernel, container, purpose))
        assert found, "No sample suits the form."
        for sample, bound in found.items():
            assert bound.form == form.name
            X, others = np.split(rows_of(sample, kernel), [ROWS])
            K, across = np.hsplit(reference(sample, kernel_name), [ROWS])
            plain = kernel.bind(container(X), Team(1))
            if purpose is Purpose.TRAINING:
                check_training(bound, K)
            if purpose is not Purpose.TRAINING or form in PLAIN_FORMS:
                check_other_targets(bound, container(others), across)
            if purpose is Purpose.VALUES:
                check_plain_bits(bound, plain, container(others))
            if form.has_whole_rows:
                check_picked_rows(bound)
            if form.float64_twin:
                check_float64_twin(bound, FORMS[form.float64_twin](placed(kernel, container(X)), Team(1)))


@pytest.mark.parametrize(("form", "kernel_name"), PAIRS, indirect=["form"])
def test_it_is_of_use_where_it_is_chosen(form, kernel_name):
    kernel = TILED_KERNELS[kernel_name]
    for sample, bound in cases(form, kernel, np.asarray, Purpose.TRAINING):
        is_chosen = form in NARROW_FORMS or kernel.bind(rows_of(sample, kernel)[:ROWS], Team(1)).form == form.name
        has_usual_size = {"far apart": kernel.is_local, "fingerprints": kernel.is_scale_free}.get(sample, True)
        if is_chosen and has_usual_size:
            contract.check_usefulness(bound, reference(sample, kernel_name)[:, :ROWS])


@pytest.mark.parametrize("form", ["bits"], indirect=True)
@pytest.mark.parametrize(("kernel_name", "features"), [("tanimoto", 9), ("minmax", 64), ("tanimoto", 2100)])
def test_bits_in_part_of_a_word_and_in_many(form, kernel_name, features):
    X = ones_and_zeros(features)[:ROWS]
    bound = bind_in(form, placed(TILED_KERNELS[kernel_name], X), Purpose.TRAINING)
    contract.check_all(bound, kernel_matrix(X, X, kernel_name))


def check_training(bound, K):
    """It keeps the sources' contract with a copy of the rows in either precision, and gives the whole matrix."""
    contract.check_all(bound.kept(Team(1)), K)
    with_float64_copy = bound.kept(Team(1), is_precise=True)
    contract.check_values_and_sums(with_float64_copy, K)
    contract.check_single_rows(with_float64_copy)
    order = EVERY_ROW[::-1].copy()
    limits = contract.error_limits(bound.error_coefficients, bound.error_coefficients, True)
    assert (np.abs(bound.whole_matrix(order, Team(1))[::-1, ::-1] - K) <= limits).all()


def values_for(bound, others, precise):
    """The kernel from the bound rows to others, and the others' error coefficients."""
    targets = bound.recast(bound.view(others, Team(1)), Team(1))
    values = bound.tiles(Team(1), targets).block_array(EVERY_ROW, np.arange(OTHERS), precise)
    return values, bound.target_coefficients(targets, Team(1))


def check_other_targets(bound, others, expected):
    """Values for rows that were not bound are within the error coefficients."""
    for precise in contract.precisions(bound):
        values, coefficients = values_for(bound, others, precise)
        assert bound.needs_float64 or np.isfinite(coefficients).all()
        assert (
            np.abs(values - expected) <= contract.error_limits(bound.error_coefficients, coefficients, precise)
        ).all()


def check_plain_bits(bound, plain, others):
    """A form that serves decision values has the plain form's bits, and its bounds."""
    for precise in contract.precisions(bound):
        np.testing.assert_equal(values_for(bound, others, precise), values_for(plain, others, precise))


def sums_over(bound, packed, rows):
    """For each bound row, the sum of its kernel values with these of the packed rows."""
    expansion = Expansion(packed, rows, np.zeros_like(rows), np.ones(len(rows)), 1)
    return bound.tiles(Team(1)).expand(expansion, EVERY_ROW)


def check_picked_rows(bound):
    """A packed row gives the same values when it is picked out from the others."""
    for precise in contract.precisions(bound):
        packed = bound.sources.packed(precise, Team(1))
        alone = sums_over(bound, packed.some(np.array([77])), np.array([0]))
        np.testing.assert_array_equal(alone, sums_over(bound, packed, np.array([77])))


def check_float64_twin(bound, twin):
    """It can use the float64 rows that its twin has packed."""
    theirs = sums_over(bound, twin.sources.packed(True, Team(1)), EVERY_ROW)
    np.testing.assert_array_equal(theirs, sums_over(bound, bound.sources.packed(True, Team(1)), EVERY_ROW))
