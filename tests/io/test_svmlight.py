"""The svmlight reader and writer."""

import bz2
import gzip
import io
import itertools
import locale
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from sklearn import datasets

import fastsvm
from fastsvm.io import _streams, dump_svmlight_file, iter_svmlight_file, load_svmlight_file, load_svmlight_files

CLEAN = b"# made by hand\n1 qid:7 1:0.5 4:-2e3 # note: a, b\n\n-1 qid:7\n+2.5 qid:-9 2:1 3:.25\n"


def load(content, **options):
    return load_svmlight_file(io.BytesIO(content), **options)


def assert_same(ours, theirs):
    assert (type(ours[0]), ours[0].dtype, len(ours)) == (type(theirs[0]), theirs[0].dtype, len(theirs))
    np.testing.assert_array_equal(ours[0].toarray(), theirs[0].toarray(), strict=True)
    assert [list(part) for part in ours[1:]] == [list(part) for part in theirs[1:]]


@pytest.mark.parametrize(
    "options",
    [{}, {"zero_based": True}, {"zero_based": False}, {"n_features": 9, "dtype": np.float32}, {"query_id": True}],
)
def test_scikit_learns_results(options):
    assert_same(load(CLEAN, **options), datasets.load_svmlight_file(io.BytesIO(CLEAN), **options))


@pytest.mark.parametrize("content", [b"2,0 1:1\n 2:1\n1 0:3\n", b"", b"1\n"])
def test_multilabel_and_nearly_empty_files(content):
    assert_same(load(content, multilabel=True), datasets.load_svmlight_file(io.BytesIO(content), multilabel=True))


@pytest.mark.parametrize(
    "options",
    [{}, {"zero_based": True}, {"query_id": True}, {"multilabel": True}, {"offset": 3, "length": 60, "n_features": 12}],
)
@pytest.mark.parametrize("other", [b"1 qid:1 9:1\n2 qid:1 1:3\n", b"1 qid:1 0:1\n", b"1 qid:+1\n", b""])
def test_several_files_share_a_base_and_a_width(other, options):
    ours, theirs = (
        read([io.BytesIO(CLEAN), io.BytesIO(other)], **options)
        for read in (load_svmlight_files, datasets.load_svmlight_files)
    )
    assert (type(ours), len(ours)) == (list, len(theirs))
    assert_same(ours[: len(ours) // 2], theirs[: len(ours) // 2])
    assert_same(ours[len(ours) // 2 :], theirs[len(ours) // 2 :])


@pytest.mark.parametrize("dtype", [np.int8, int, bool, "float32", complex, np.longdouble, None])
def test_odd_contents_and_types(dtype):
    content = b"nan qid:Q-17 01:3 +2:1E1\n-inf qid:18446744073709551615 3:0\n"
    ours, theirs = load(content, dtype=dtype), datasets.load_svmlight_file(io.BytesIO(content), dtype=dtype)
    assert_same(ours[:1], theirs[:1])
    np.testing.assert_array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("name", ["plain", "packed.gz", "packed.bz2"])
def test_parts_of_one_open_file_a_descriptor_and_a_path(name, tmp_path, monkeypatch):
    monkeypatch.setattr(_streams, "BLOCK_BYTES", 16)
    dump_svmlight_file(np.ones((20, 2)), np.arange(20), tmp_path / name)
    with open(tmp_path / name, "rb") as file, open(tmp_path / name, "rb") as other:
        for f in (file, other.fileno(), tmp_path / name, io.BytesIO((tmp_path / name).read_bytes())):
            parts = [load_svmlight_file(f, offset=start, length=50, n_features=2)[1] for start in range(0, 250, 50)]
            assert np.concatenate(parts).tolist() == list(range(20))


ROWS, LABELS = np.array([[1, 0, 2], [0, 3, 0]]), np.array([5, 7])


@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        (ROWS, sparse.csr_array(LABELS[:, None]), {}),
        (pd.DataFrame(ROWS), pd.Series(LABELS, dtype=object), {"query_id": np.array([4, -4])}),
        (sparse.lil_array(ROWS / 7, dtype=np.float32), LABELS.tolist(), {"zero_based": False, "comment": "é\n1 1:1"}),
        (ROWS.tolist(), sparse.csc_array(ROWS), {"multilabel": True, "comment": b"note"}),
    ],
)
def test_scikit_learn_reads_our_dump_as_its_own(X, y, options):
    def there_and_back(dump):
        dump(X, y, file := io.BytesIO(), **options)
        file.seek(0)
        return datasets.load_svmlight_file(file, dtype=np.float32, query_id=True, multilabel="multilabel" in options)

    assert_same(there_and_back(dump_svmlight_file), there_and_back(datasets.dump_svmlight_file))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: m.load_svmlight_files([io.BytesIO(b"1 1:1"), io.BytesIO(CLEAN)], n_features=2), "file contains 4"),
        (lambda m: m.load_svmlight_file(io.BytesIO(CLEAN), offset=2), "n_features is required"),
        (lambda m: m.load_svmlight_file(io.BytesIO(CLEAN), offset=-2), "'offset' parameter"),
        (lambda m: m.load_svmlight_file(0.5), "'f' parameter"),
        (lambda m: m.dump_svmlight_file(ROWS, [1], io.BytesIO()), "should be the same"),
        (lambda m: m.dump_svmlight_file(ROWS, ROWS, io.BytesIO()), "expected y of shape"),
        (lambda m: m.dump_svmlight_file(ROWS, LABELS, io.BytesIO(), query_id=[1]), "expected query_id of shape"),
        (lambda m: m.dump_svmlight_file(ROWS * np.nan, LABELS, io.BytesIO()), "contains NaN"),
    ],
)
def test_shared_errors(call, words):
    for module in (datasets, fastsvm.io):
        with pytest.raises(ValueError, match=words):
            call(module)


def test_every_offset_and_length():
    content = b"1 1:1\n2 2:22\n3 1:3 3:1\n4 2:4\n"
    for offset, length in itertools.product(range(len(content) + 2), [-1, *range(10, len(content) + 2)]):
        options = {"offset": offset, "length": length, "n_features": 4}
        assert_same(load(content, **options), datasets.load_svmlight_file(io.BytesIO(content), **options))


@pytest.mark.parametrize("block_bytes", [6, 7, 1 << 20])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b" ", b" \t").rstrip(),
        lambda text: text.replace(b"1:", b"1: ").replace(b"3:", b"3:\t "),
        lambda text: text.decode().encode("utf-16"),
        gzip.compress,
        bz2.compress,
        lzma.compress,
    ],
)
def test_forms_of_one_file(change, block_bytes, monkeypatch):
    expected = load(CLEAN, query_id=True)
    monkeypatch.setattr(_streams, "BLOCK_BYTES", block_bytes)
    assert_same(load(change(CLEAN), query_id=True), expected)


def test_numbers_are_correctly_rounded():
    rng = np.random.default_rng(0)
    words = [f"{x:.{rng.integers(1, 22)}g}" for x in rng.normal(size=20000) * 10.0 ** rng.integers(-30, 30, 20000)]
    words += [f"{int(rng.integers(10**18)) * 10 + 5}e{power}" for power in rng.integers(-30, 30, 20000)]
    words += [f"{(2**53 + 2 * k + 1) * 5**n}e-{n}" for k in range(50) for n in range(4)]  # exact ties
    words += ["5e-324", "1.7976931348623157e308", "1e400", "-0", "1.", "0" * 40 + "1", "0e99999999999999999999", "-inf"]
    np.testing.assert_array_equal(load("\n".join(words).encode())[1], [float(word) for word in words])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 4294967296:1", "above the limit"),
        ("1 99999999999999999999999:1", "above the limit"),
        ("1 2:1 2:1", "indices.* sorted and"),
        ("1 -1:1", "is not index:value"),
        ("1 :1", "is not index:value"),
        ("1 3", "is not index:value"),
        ("1 3:", "value '' is not a number"),
        ("1 3: 4:1", "value '4:1' is not a number"),
        ("1 3:1,5", "decimal point"),
        ("1 3:1_0", "not a number"),
        ("cat 3:1", "label 'cat'"),
        ("1 qid:9223372036854775808", "64 bits"),
    ],
)
def test_errors_name_the_line(line, message):
    with pytest.raises(ValueError, match=f"line 3: .*{message}"):
        load(f"1 1:1\r\n\r\n{line}\r\n".encode(), query_id=True)


def test_other_refusals(monkeypatch):
    with pytest.raises(ValueError, match="line 2: n_features was set to 2"):
        load(CLEAN, n_features=2)
    with pytest.raises(ValueError, match="line 1: Invalid index 0"):
        load(b"1 0:1", zero_based=False)
    with pytest.raises(ValueError, match="cut short"):
        load(gzip.compress(CLEAN)[:-9])
    monkeypatch.setattr(_streams, "LONGEST_LINE", 1 << 20)
    with pytest.raises(ValueError, match="longer than the limit"):
        load(b" " * (3 << 20))


@pytest.mark.parametrize("name", ["plain", "packed.gz", "packed.xz"])
def test_dump_reads_back_exactly_and_in_chunks(name, tmp_path):
    X, y = sparse.random(53, 9, 0.3, "csr", random_state=0) * 1e-7, np.arange(53) / 3
    dump_svmlight_file(X, y, tmp_path / name, zero_based=False, comment="one\n2 1:1", query_id=np.arange(53))
    assert_same(load_svmlight_file(tmp_path / name, query_id=True), (X, y, range(53)))
    chunks = list(iter_svmlight_file(tmp_path / name, n_features=9, chunk_size=10))
    assert [len(labels) for _, labels in chunks] == [10] * 5 + [3]
    assert_same((sparse.vstack([rows for rows, _ in chunks]), np.concatenate([c[1] for c in chunks])), (X, y))


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.sampled_from([0, 0, 0, 1.5])))
def test_the_default_dump_is_never_read_shifted(X):
    file = io.BytesIO()
    dump_svmlight_file(X, np.ones(len(X)), file, query_id=np.arange(len(X)))
    for read in (load_svmlight_file, datasets.load_svmlight_file):
        np.testing.assert_array_equal(read(io.BytesIO(file.getvalue()), n_features=X.shape[1])[0].toarray(), X)
    with pytest.raises(ValueError, match="zero_based=True"):
        next(iter_svmlight_file(io.BytesIO(file.getvalue()), n_features=X.shape[1], chunk_size=1))
    ((rows, _),) = iter_svmlight_file(io.BytesIO(file.getvalue()), n_features=X.shape[1], zero_based=True)
    np.testing.assert_array_equal(rows.toarray(), X)


@pytest.mark.parametrize("sizes", [b"", b"3 4 3\n", b"# a note\r\n\r\n3\t4 3 \r\n"])
def test_multilabel_files_with_sizes_and_spaces(sizes):
    content = sizes + b"0, 2 0:1\n 1: 2\n1,\t2 3:3\n"
    expected = load(b"0,2 0:1\n 1:2\n1,2 3:3\n", multilabel=True)
    assert_same(load(content, multilabel=True), expected)
    assert_same(next(iter_svmlight_file(io.BytesIO(content), n_features=4, multilabel=True, zero_based=True)), expected)
    with pytest.raises(ValueError, match=f"line {len(content.splitlines()) + 1}: Invalid index"):
        load(content + b"3 4 3\n", multilabel=True)


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!"])
def test_a_row_that_a_spreadsheet_error_hides_is_named(error):
    content = f"1 1:1 {error} 2:2\r\n#1 1:3\r\n{error}\t1:4\r\n2 1:5\r\n"
    with pytest.warns(UserWarning, match=f"line 3: the label is {error}"):
        _, labels = load(content.encode())
    assert labels.tolist() == [1, 2]


def test_scikit_learn_reads_our_multilabel_file():
    dump_svmlight_file([[1, 0], [0, 2]], [[1, 0, 1], [0, 0, 0]], file := io.BytesIO(), multilabel=True)
    assert datasets.load_svmlight_file(io.BytesIO(file.getvalue()), multilabel=True)[1] == [(0, 2), ()]


def test_a_decimal_comma_locale_changes_nothing():
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("the de_DE locale is not installed")
    try:
        dump_svmlight_file([[1.5e-200]], [0.5], file := io.BytesIO())
        assert (file.getvalue(), load(file.getvalue())[0][0, 0]) == (b"0.5 0:1.5e-200\n", 1.5e-200)
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
