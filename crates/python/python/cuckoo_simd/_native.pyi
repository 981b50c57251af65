from collections.abc import Callable, Iterable
from datetime import date, time, timedelta
from decimal import Decimal
from os import PathLike
from typing import Any, Protocol, Self, SupportsIndex, TypeAlias, final
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer, disjoint_base

__all__ = [
    "CuckooFilter",
    "Filter",
    "FrozenFilter",
    "GrowingFilter",
    "MutableFilter",
    "__version__",
    "build_to_fit",
    "from_bytes",
    "load",
]

__version__: str

class _ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...

_Number: TypeAlias = int | float | Decimal | np.generic
_String: TypeAlias = str | bytes | bytearray | memoryview
_Key: TypeAlias = _Number | _String | date | time | timedelta | UUID | tuple[_Key, ...] | None
_Keys: TypeAlias = _ArrowArray | _ArrowStream | Iterable[Any]
_Size: TypeAlias = SupportsIndex | float
_Path: TypeAlias = str | PathLike[str]

@disjoint_base
class Filter:
    def __contains__(self, key: object, /) -> bool: ...
    def contains_batch(self, keys: _Keys, *, threads: int | None = None) -> NDArray[np.bool_]: ...
    def __len__(self) -> int: ...
    @property
    def capacity(self) -> int: ...
    @property
    def size_in_bytes(self) -> int: ...
    @property
    def load_factor(self) -> float: ...
    @property
    def false_positive_rate(self) -> float: ...
    @property
    def max_false_positive_rate(self) -> float: ...
    @property
    def seed(self) -> int: ...
    @property
    def backend(self) -> str: ...
    @property
    def key_type(self) -> str | None: ...
    @property
    def nulls_equal(self) -> bool: ...
    def declare_key_type(self, key_type: str, *, nulls_equal: bool = False) -> None: ...
    def save(self, path: _Path) -> None: ...
    def to_bytes(self) -> bytes: ...
    @classmethod
    def load(cls, path: _Path) -> Self: ...
    @classmethod
    def from_bytes(cls, data: Buffer) -> Self: ...
    def copy(self) -> Self: ...
    def __copy__(self) -> Self: ...

class MutableFilter(Filter):
    def add(self, key: _Key, /) -> None: ...
    def remove(self, key: _Key, /) -> bool: ...
    def count(self, key: _Key, /) -> int: ...
    def insert_batch(self, keys: _Keys) -> None: ...
    def remove_batch(self, keys: _Keys) -> None: ...
    def merge(self, other: Self) -> None: ...
    def clear(self) -> None: ...
    def freeze(self) -> FrozenFilter: ...

@final
class CuckooFilter(MutableFilter):
    def __new__(
        cls,
        capacity: _Size,
        false_positive_rate: float | None = None,
        *,
        key_type: str | None = None,
        nulls_equal: bool = False,
        seed: int = 0,
    ) -> Self: ...

@final
class GrowingFilter(MutableFilter):
    def __new__(
        cls,
        initial_capacity: _Size = ...,
        false_positive_rate: float | None = None,
        *,
        max_bytes: _Size | None = None,
        key_type: str | None = None,
        nulls_equal: bool = False,
        seed: int = 0,
    ) -> Self: ...

@final
class FrozenFilter(Filter):
    @staticmethod
    def from_keys(
        keys: _Keys,
        false_positive_rate: float | None = None,
        *,
        key_type: str | None = None,
        nulls_equal: bool = False,
        seed: int = 0,
    ) -> FrozenFilter: ...

def load(path: _Path) -> CuckooFilter | GrowingFilter | FrozenFilter: ...
def from_bytes(data: Buffer) -> CuckooFilter | GrowingFilter | FrozenFilter: ...
def build_to_fit(
    distinct_estimate: int, spare_capacity: int, try_build: Callable[[int], CuckooFilter | None]
) -> CuckooFilter: ...
