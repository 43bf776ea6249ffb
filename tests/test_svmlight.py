"""The svmlight reader and writer."""

import bz2
import gzip
import io
import itertools
import locale
import lzma

import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets

from fastsvm.io import _streams, dump_svmlight_file, iter_svmlight_file, load_svmlight_file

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
        ("1 2:1 2:1", "sorted and distinct"),
        ("1 -1:1", "is not index:value"),
        ("1 :1", "is not index:value"),
        ("1 3", "is not index:value"),
        ("1 3:", "value '' is not a number"),
        ("1 3:1,5", "decimal point"),
        ("1 3:1_0", "not a number"),
        ("cat 3:1", "label 'cat'"),
        ("1 qid:9223372036854775808", "64 bits"),
    ],
)
def test_errors_name_the_line(line, message):
    with pytest.raises(ValueError, match=f"line 3: .*{message}"):
        load(f"1 1:1\r\n\r\n{line}\r\n".encode())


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
