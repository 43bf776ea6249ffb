"""The .fsvm file: a zip of one JSON document and some .npy arrays. docs/formats.md describes it."""

import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from numbers import Integral
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

import fastsvm
from fastsvm._estimators.protocol import LOST_SCORER, Component
from fastsvm._files import PathLike, replacing
from fastsvm._model.state import FORMAT, NewerFormatError, require_known_format
from fastsvm._runtime.arrays import Array, is_sparse, to_csr
from fastsvm._sklearn.pipelines import as_one_model
from fastsvm._validation.arrays import require_valid_indices

DOCUMENT = "model.json"
ARRAY_KINDS = "biufUSMm"
DAMAGE = (
    zipfile.BadZipFile,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    EOFError,
    RuntimeError,
    OSError,
)


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to a .fsvm file, which holds no code and opens in every later release.

    What only steered the fit and is not plain data is left out: a callback, a checkpoint's path, a RandomState,
    a splitter and a scorer.

    Parameters
    ----------
    model : estimator
        One of fastsvm's own, or a TableEncoder. A Pipeline or a search is saved as the one model that `from_sklearn`
        makes of it, and a Dask estimator as its local one. A subclass, a kernel function, and
        labels that are not numbers, text or numpy dates get a TypeError: pickle those.
    path : str or path-like
        Where to write. A failure leaves any old file as it was.

    Examples
    --------
    >>> import fastsvm
    >>> fastsvm.save(fastsvm.SVC(C=2).fit([[0], [1]], ["no", "yes"]), "model.fsvm")
    >>> fastsvm.load("model.fsvm")
    SVC(C=2)
    """
    model = model.to_local() if hasattr(model, "to_local") else as_one_model(model)
    is_ours = isinstance(model, Component) and _estimator_class(type(model).__name__) is type(model)
    if not is_ours:
        raise TypeError(f"save takes one of fastsvm's own estimators, not {type(model)}. Use pickle for anything else.")
    model._require_fitted()
    arrays: dict[str, Array] = {}
    document = {"format": FORMAT, "fastsvm": fastsvm.__version__} | _encode_model(model, arrays)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), json.dumps(document, allow_nan=False, indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. The file is checked, and nothing in it is ever executed.

    Parameters
    ----------
    path : str or path-like
        A .fsvm file. One that is damaged, or has a newer format than this release reads, gets a ValueError.

    Returns
    -------
    estimator
        Fitted, and of the class that was saved.

    Examples
    --------
    >>> import fastsvm
    >>> fastsvm.save(fastsvm.SVC().fit([[0], [1]], ["no", "yes"]), "model.fsvm")
    >>> fastsvm.load("model.fsvm").predict([[0.9]]).tolist()
    ['yes']
    """
    with open(path, "rb") as file:
        return read_archive(file if file.seekable() else io.BytesIO(file.read()), os.fspath(path))


def read_archive(file: BinaryIO, name: str) -> Component:
    """The model in an open file. Whatever is wrong with it becomes a ValueError that has its name."""
    try:
        size = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file) as archive:
            return _read_model(archive, size)
    except NewerFormatError as error:
        raise ValueError(f"{name}: {error}") from None
    except DAMAGE as error:
        is_bare_key = type(error) is KeyError and " " not in str(error)
        cause = f"{error} is missing" if is_bare_key else str(error)
        raise ValueError(f"{name} is damaged, or is not a .fsvm model: {cause}") from error


def _read_model(archive: zipfile.ZipFile, size: int) -> Component:
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("its members are compressed, and a model's are stored")
    if sum(member.file_size for member in members) > size:
        raise ValueError("it declares more data than it holds")
    document = json.loads(archive.read(DOCUMENT))
    require_known_format(document["format"])
    return _Reader(archive, document["format"]).model(document)


def _estimator_class(name: str) -> type[Component] | None:
    found = getattr(fastsvm, name) if name in fastsvm.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Component) else None


def _storable(name: str, value: Any) -> Any:
    """An attribute's value, or None if it only steered the fit and is not plain data."""
    if name in ("callback", "checkpoint") or isinstance(value, np.random.RandomState):
        return None
    if name in ("cv", "scoring") and not isinstance(value, str | Integral):
        return None
    if callable(value["name"] if name == "_kernel" else value):
        raise TypeError(f"A .fsvm file holds no code, so it cannot hold a callable {name.strip('_')}. Use pickle.")
    return value


def _encode_model(model: Component, arrays: dict[str, Array]) -> dict[str, Any]:
    state = model.__getstate__()["attributes"]
    if callable(state.get("scoring")):
        state[LOST_SCORER] = True
    attributes = {name: _encode(_storable(name, value), name, arrays) for name, value in state.items()}
    return {"class": type(model).__name__, "attributes": attributes}


def _encode(value: Any, owner: str, arrays: dict[str, Array]) -> Any:
    """JSON for a value of the attribute `owner`. Its arrays are added to `arrays`.

    Whatever JSON lacks becomes an object with one key, which names the type.
    """
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = float(value) if value.dtype.kind == "f" else value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        items = [_encode(item, owner, arrays) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, Component):
        return {"model": _encode_model(value, arrays)}
    if isinstance(value, Mapping):
        return {"dict": _encode([list(item) for item in value.items()], owner, arrays)}
    if is_sparse(value):
        return {"csr": _encode([value.data, value.indices, value.indptr, *value.shape], owner, arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "OT" and value.ndim == 1:
        kind = "objects" if value.dtype.kind == "O" else "strings"
        return {kind: _encode(list(value), owner, arrays)}
    if isinstance(value, np.ndarray | np.generic | bytes) and np.asarray(value).dtype.kind in ARRAY_KINDS:
        name = f"{len(arrays)}.npy"
        arrays[name] = np.asarray(value)
        return {"array": name}
    raise TypeError(f"A .fsvm file cannot hold the {type(value).__name__} in {owner}. Use pickle.")


class _Reader:
    """Undoes `_encode`, with the arrays of one archive."""

    def __init__(self, archive: zipfile.ZipFile, version: int) -> None:
        self.archive = archive
        self.version = version
        self.unread = set(archive.namelist())

    def model(self, document: dict[str, Any]) -> Component:
        kind = _estimator_class(document["class"])
        if kind is None:
            raise NewerFormatError(f"This fastsvm has no estimator called {document['class']!r}. Upgrade fastsvm.")
        attributes = {name: self.decode(value) for name, value in document["attributes"].items()}
        for name in attributes:
            if callable(getattr(kind, name, None)):  # it would hide a method
                raise ValueError(f"{name} is not an attribute of a model")
        model = kind.__new__(kind)
        model.__setstate__({"format": self.version, "attributes": attributes})
        model._require_fitted()
        return model

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "model":
            return self.model(content)
        if kind == "array":
            return self.array(content)
        return MAKERS[kind](self.decode(content))

    def array(self, name: str) -> Any:
        self.unread.remove(name)  # once only, so that a small file cannot fill the memory
        with self.archive.open(name) as member:
            shape, is_fortran, dtype = _read_header(member, name)
            stored_bytes = self.archive.getinfo(name).file_size - member.tell()
            if math.prod(shape) * dtype.itemsize != stored_bytes:
                raise ValueError(f"the size of {name} does not match its shape {shape}")
            values = np.frombuffer(member.read(), dtype).astype(dtype.newbyteorder("="))
        return values.reshape(shape, order="F" if is_fortran else "C")[()]  # a scalar comes back as one


def _read_header(member: Any, name: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    if npy.read_magic(member) != (1, 0):
        raise ValueError(f"{name} is not a .npy file of version 1.0")
    try:
        shape, is_fortran, dtype = npy.read_array_header_1_0(member)
    except Exception as error:  # numpy lets its tokeniser's own errors through
        raise ValueError(f"the header of {name} cannot be read") from error
    if dtype.kind not in ARRAY_KINDS or not dtype.itemsize:
        raise ValueError(f"{name} has type {dtype}")
    return shape, is_fortran, dtype


def _csr(parts: list[Any]) -> Any:
    data, indices, starts, rows, columns = parts
    require_valid_indices(starts, indices, len(data), (rows, columns), "an attribute")
    return to_csr((data, indices, starts), shape=(rows, columns))


def _objects(items: list[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def _strings(items: list[str]) -> Array:
    return np.array(items, "T")


# What makes each type that JSON lacks from its decoded content.
MAKERS: dict[str, Any] = {
    "float": float,
    "tuple": tuple,
    "dict": dict,
    "csr": _csr,
    "objects": _objects,
    "strings": _strings,
}
