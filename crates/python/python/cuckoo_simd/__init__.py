"""A cuckoo filter with a SIMD batch engine: fast membership tests that can delete.

>>> from cuckoo_simd import CuckooFilter
>>> seen = CuckooFilter(capacity=1000)
>>> seen.insert_batch(["fig", "pear"])
>>> seen.contains_batch(["pear", "plum", None]).tolist()
[True, False, False]
"""

from ._errors import AbsentKeyError, BadFileError, FilterError, FilterFullError
from ._native import (
    CuckooFilter,
    Filter,
    FrozenFilter,
    GrowingFilter,
    MutableFilter,
    __version__,
    from_bytes,
    load,
)

__all__ = [
    "AbsentKeyError",
    "BadFileError",
    "CuckooFilter",
    "Filter",
    "FilterError",
    "FilterFullError",
    "FrozenFilter",
    "GrowingFilter",
    "MutableFilter",
    "__version__",
    "from_bytes",
    "load",
]
