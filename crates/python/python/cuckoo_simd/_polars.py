"""Reads Polars objects, a few of whose types are not exported as standard Arrow."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._columns import Buffers, iterate_objects, pack_validity

if TYPE_CHECKING:
    import polars as pl


def is_polars_batch(keys: Any) -> bool:
    """Return whether `classify_polars` handles `keys`."""
    import polars as pl

    return isinstance(keys, (pl.Series, pl.DataFrame, pl.LazyFrame, pl.Expr))


def classify_polars(keys: Any) -> tuple[Literal["columns", "objects"], object]:
    """Implement `classify_batch` for Polars."""
    import polars as pl

    if isinstance(keys, pl.Series):
        if keys.dtype == pl.Object:
            return "objects", iterate_objects(keys, pl.Series.to_list)
        return "columns", list(_iterate_series_columns(keys))
    if not isinstance(keys, pl.DataFrame):
        raise TypeError(f"a {type(keys).__name__} is not a batch; collect it, or use map_batches")
    return "columns", list(_iterate_frame_columns(keys))


def _iterate_frame_columns(frame: pl.DataFrame) -> Iterator[pl.Series | Buffers]:
    if not frame.width:
        raise ValueError(f"a key needs at least one column, got a DataFrame of shape {frame.shape}")
    for series in frame:
        yield from _iterate_series_columns(series)


def _iterate_series_columns(series: pl.Series) -> Iterator[pl.Series | Buffers]:
    match type(series.dtype).__name__:
        case "Struct" if not _is_standard_arrow(series.dtype):
            yield from _iterate_frame_columns(series.struct.unnest())
        case "Null":
            yield Buffers("Null", len(series), None, None)
        case "Int128" | "UInt128":
            yield _convert_int128(series)
        case "Object":
            # Polars would export the objects' addresses as binary values.
            raise TypeError(f"the Object column {series.name!r} cannot be part of a key; cast it")
        case _:
            yield series


def _is_standard_arrow(dtype: Any) -> bool:
    """Return whether Polars exports `dtype` as standard Arrow, with its field names."""
    name = type(dtype).__name__
    if name == "Struct":
        return bool(dtype.fields) and all(_is_standard_arrow(field.dtype) for field in dtype.fields)
    return name not in ("Null", "Int128", "UInt128", "Object")


def _convert_int128(series: pl.Series) -> pl.Series | Buffers:
    import polars as pl

    narrow = series.cast(pl.Int64, strict=False)
    if narrow.null_count() == series.null_count():
        return narrow
    values = b"".join((value or 0).to_bytes(32, "little", signed=True) for value in series)
    validity = pack_validity(series.is_null().to_numpy())
    return Buffers("Decimal256(76, 0)", len(series), np.frombuffer(values, np.uint8), validity)
