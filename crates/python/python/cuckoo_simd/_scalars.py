"""Reduces key types without a native fast path to numbers and bytes, for the extension module."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from ._columns import NANOSECONDS_PER_UNIT, convert_to_arrow_unit
from ._libraries import list_packages

_EPOCH = datetime(1970, 1, 1)
_EPOCH_UTC = _EPOCH.replace(tzinfo=UTC)
_NULL = ("plain", None)
# The digit count of the largest 255-bit number. Checking it first bounds the cost of `int()`.
_MAX_DIGITS = 77


def reduce_scalar(key: Any) -> tuple[str, object]:
    """Return the key's kind and its value, with times in nanoseconds.

    The kind is "plain" where the value is a built-in object that is an equal key.
    """
    packages = list_packages(key.__class__)
    if "pandas" in packages:
        import pandas as pd

        if key is pd.NA or key is pd.NaT:
            return _NULL
    match key:
        case datetime():
            is_aware = key.utcoffset() is not None
            # `datetime.__sub__` avoids an overflow of the `pd.Timedelta` range.
            since_epoch = datetime.__sub__(key, _EPOCH_UTC if is_aware else _EPOCH)
            nanoseconds = _to_nanoseconds(since_epoch) + getattr(key, "nanosecond", 0)
            return "timestamptz" if is_aware else "timestamp", nanoseconds
        case date():
            return "date", key.toordinal() - _EPOCH.toordinal()
        case timedelta():
            return "duration", _to_nanoseconds(key) + getattr(key, "nanoseconds", 0)
        case time(tzinfo=None):
            return "time", _to_nanoseconds(datetime.combine(_EPOCH, key) - _EPOCH)
        case Decimal():
            return _reduce_decimal(key)
        case UUID():
            return "uuid", key.bytes
        case bytearray() | memoryview():
            return "plain", bytes(key)
        case np.datetime64() | np.timedelta64():
            return _reduce_numpy_time(key)
    if isinstance(key, np.bool_):
        return "plain", bool(key)
    if isinstance(key, (np.float16, np.float32)):
        return key.dtype.name, float(key)
    if key is np.ma.masked:
        return _NULL
    if "pyarrow" in packages:
        import pyarrow as pa

        if isinstance(key, pa.Scalar):
            return _reduce_arrow_scalar(key)
    raise TypeError(
        f"a value of type {type(key).__name__} cannot be a key; "
        "use a number, a string, bytes, a date or time, a UUID, or a tuple of those"
    )


def _reduce_arrow_scalar(key: Any) -> tuple[str, object]:
    import pyarrow as pa

    # `as_py` would lose the nanoseconds of a time and the bit width of a float.
    if key.is_valid and pa.types.is_time(key.type):
        return "time", key.value * NANOSECONDS_PER_UNIT[key.type.unit]
    if key.is_valid and key.type in (pa.float16(), pa.float32()):
        return f"float{key.type.bit_width}", key.as_py()
    return "plain", key.as_py()


def _to_nanoseconds(duration: timedelta) -> int:
    return ((duration.days * 86_400 + duration.seconds) * 1_000_000 + duration.microseconds) * 1000


def _reduce_decimal(key: Decimal) -> tuple[str, object]:
    sign, digits, exponent = key.as_tuple()
    if not isinstance(exponent, int):
        return "plain", float("nan") if key.is_nan() else float(key)
    significant = "".join(map(str, digits)).rstrip("0")
    if len(significant) > _MAX_DIGITS:
        raise OverflowError(f"a decimal key has {len(significant)} digits, limit {_MAX_DIGITS}")
    scale = len(significant) - len(digits) - exponent
    return "decimal", ((-1) ** sign * int(significant or 0), scale)


def _reduce_numpy_time(key: np.datetime64 | np.timedelta64) -> tuple[str, object]:
    if np.isnat(key):
        return _NULL
    value, unit = convert_to_arrow_unit(np.asarray(key))
    ticks = int(value.view(np.int64))
    if unit == "D":
        return "date", ticks
    kind = "timestamp" if value.dtype.kind == "M" else "duration"
    return kind, ticks * NANOSECONDS_PER_UNIT[unit]
