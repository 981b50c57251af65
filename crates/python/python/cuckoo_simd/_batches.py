"""Converts a batch to one of the formats that the extension module reads.

An optional library is imported only when the batch is one of its objects.
"""

import array
from typing import Any, Literal

import numpy as np

from ._columns import (
    MAX_SLICE_ROWS,
    Array,
    Buffers,
    convert_array,
    iterate_objects,
    list_slices,
    to_buffers,
)
from ._libraries import list_packages
from ._pandas import classify_pandas, is_pandas_batch
from ._polars import classify_polars, is_polars_batch

BatchFormat = Literal["columns", "fixed text", "fixed bytes", "objects", "pandas objects"]

_TEXT_KINDS = "OSTU"


def classify_batch(keys: Any, nan_is_key: bool) -> tuple[BatchFormat, object]:
    """Return the format of `keys`, and the keys in that format.

    "columns" is a list of `Buffers` and of objects that implement the Arrow PyCapsule interface.
    """
    if isinstance(keys, np.ndarray):
        return _classify_numpy(keys)
    if isinstance(keys, str | bytes | bytearray):
        raise TypeError(f"expected a batch, got the single key {keys[:40]!r}; put it in a list")
    packages = list_packages(keys.__class__)
    if "pandas" in packages and is_pandas_batch(keys):
        return classify_pandas(keys, nan_is_key)
    if "polars" in packages and is_polars_batch(keys):
        return classify_polars(keys)
    if hasattr(keys, "__arrow_c_array__") or hasattr(keys, "__arrow_c_stream__"):
        return "columns", [keys]
    if isinstance(keys, range) and max(map(abs, (keys.start, keys.stop, keys.step))) < 2**52:
        return _classify_numpy(_expand_range(keys))
    if isinstance(keys, array.array) or hasattr(keys, "__array__"):
        return _classify_numpy(np.asarray(keys))
    # A list is read faster than an iterator, but building a long one would delay signal handlers.
    if isinstance(keys, tuple | set | frozenset) and len(keys) <= MAX_SLICE_ROWS:
        return "objects", list(keys)
    return "objects", keys


def _expand_range(keys: range) -> Array:
    if len(keys) <= MAX_SLICE_ROWS:
        return np.arange(keys.start, keys.stop, keys.step, dtype=np.int64)
    values = np.empty(len(keys), np.int64)
    for rows in list_slices(len(keys)):
        values[rows] = _expand_range(keys[rows])
    return values


def _classify_numpy(keys: Array) -> tuple[BatchFormat, object]:
    if keys.ndim != 1:
        raise ValueError(
            f"expected an array of one dimension, got shape {keys.shape}; "
            "flatten it, or pass a structured array for keys of several columns"
        )
    kind = keys.dtype.kind
    if keys.dtype.names:
        fields = [keys[name] for name in keys.dtype.names]
        if any(field.dtype.kind in "V" + _TEXT_KINDS or field.ndim > 1 for field in fields):
            return "objects", zip(*fields, strict=True)
        return "columns", [_to_masked_buffers(field) for field in fields]
    if kind not in _TEXT_KINDS:
        return "columns", [_to_masked_buffers(keys)]
    if kind in "SU" and len(keys) and keys.itemsize and type(keys) is np.ndarray:
        native = convert_array(keys, keys.dtype.newbyteorder("="))
        return "fixed text" if kind == "U" else "fixed bytes", native
    return "objects", iterate_objects(keys, lambda rows: rows.tolist())


def _to_masked_buffers(keys: Array) -> Buffers:
    if type(keys) is np.ndarray:
        return to_buffers(keys)
    return to_buffers(np.asarray(keys), np.ma.getmaskarray(keys) if np.ma.is_masked(keys) else None)
