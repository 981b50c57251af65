"""Describes a NumPy array as the buffers of an Arrow array, for the extension module."""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import numpy.ma  # NumPy would import it on first use, which is not safe during a fork.
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

# The row limit of one NumPy conversion. Signal handlers run only between conversions.
MAX_SLICE_ROWS = 1 << 20

NANOSECONDS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}

_ARROW_NUMERIC_TYPES = {
    np.dtype(name.lower()): name
    for name in (
        *(f"{family}{bits}" for family in ("Int", "UInt") for bits in (8, 16, 32, 64)),
        *(f"Float{bits}" for bits in (16, 32, 64)),
    )
}


class Buffers(NamedTuple):
    """An Arrow array of fixed-width values."""

    arrow_type: str
    row_count: int
    values: Array | None
    validity: Array | None


def list_slices(row_count: int) -> list[slice]:
    """Return the slices of at most `MAX_SLICE_ROWS` that cover `row_count` rows."""
    return [slice(start, start + MAX_SLICE_ROWS) for start in range(0, row_count, MAX_SLICE_ROWS)]


def convert_array(values: Array, dtype: DTypeLike) -> Array:
    """Return `values` as a contiguous array of `dtype`, with no copy if it is one already."""
    if values.size <= MAX_SLICE_ROWS or (values.flags.c_contiguous and values.dtype == dtype):
        return np.asarray(values, dtype, order="C")
    converted = np.empty(len(values), dtype)
    for rows in list_slices(len(values)):
        converted[rows] = values[rows]
    return converted


def iterate_objects(values: Any, to_list: Callable[[Any], list[Any]]) -> Iterable[Any]:
    """Return the items of a column as Python objects: a list if it is short, else an iterator."""
    if len(values) <= MAX_SLICE_ROWS:
        return to_list(values)
    return chain.from_iterable(to_list(values[rows]) for rows in list_slices(len(values)))


def to_buffers(values: Array, null_mask: Array | None = None, *, is_utc: bool = False) -> Buffers:
    """Describe numbers, booleans or times. Contiguous values in native byte order are not copied.

    An all-null column has type `Null`, because its dtype is only the library's default.
    """
    row_count, kind = len(values), values.dtype.kind
    if not values.dtype.isnative:
        values = convert_array(values, values.dtype.newbyteorder("="))
    if kind in "mM":
        null_mask = np.isnat(values) if null_mask is None else null_mask | np.isnat(values)
    null_count = 0 if null_mask is None else np.count_nonzero(null_mask)
    if null_count == row_count:
        return Buffers("Null", row_count, None, None)

    if values.dtype in _ARROW_NUMERIC_TYPES:
        arrow_type = _ARROW_NUMERIC_TYPES[values.dtype]
    elif kind == "b":
        arrow_type, values = "Boolean", np.packbits(values, bitorder="little")
    elif kind in "mM":
        arrow_type, values = _convert_temporal(values, is_utc)
    else:
        raise TypeError(f"an array of dtype {values.dtype} cannot be a key column")
    validity = pack_validity(null_mask) if null_mask is not None and null_count else None
    return Buffers(arrow_type, row_count, convert_array(values, values.dtype), validity)


def pack_validity(null_mask: Array) -> Array:
    """Return Arrow's validity bitmap for `null_mask`."""
    return ~np.packbits(null_mask, bitorder="little")


def convert_to_arrow_unit(values: Array) -> tuple[Array, str]:
    """Convert times exactly to a unit in `NANOSECONDS_PER_UNIT`, or dates to "D"."""
    unit, _ = np.datetime_data(values.dtype)
    kind = values.dtype.kind
    if kind == "M" and unit in ("Y", "M", "W", "D"):
        unit = "D"
    elif unit in ("W", "D", "h", "m"):
        unit = "s"
    elif unit not in NANOSECONDS_PER_UNIT:
        raise TypeError(f"{values.dtype} cannot be a key: its unit is not whole nanoseconds")
    return convert_array(values, f"{kind}8[{unit}]"), unit


def _convert_temporal(values: Array, is_utc: bool) -> tuple[str, Array]:
    values, unit = convert_to_arrow_unit(values)
    if unit == "D":
        return "Date64", convert_array(values, "M8[ms]").view(np.int64)
    name = "Duration" if values.dtype.kind == "m" else "Timestamp"
    zone = ', "+00:00"' if is_utc else ""
    return f"{name}({unit}{zone})", values.view(np.int64)
