"""Detects which optional library defines an object's class, without importing any.

`sys.modules` is unsuitable: it also lists a module that another thread is still importing,
whereas an `import` statement blocks until that thread finishes.
"""

from functools import lru_cache


@lru_cache(maxsize=256)
def list_packages(cls: type) -> frozenset[str]:
    """Return the top-level packages that define `cls` and its base classes."""
    return frozenset(str(base.__module__).partition(".")[0] for base in cls.__mro__)
