"""Calls work while a library is in `sys.modules`, but another thread is still importing it."""

import sys
from datetime import date
from types import ModuleType

import pytest

from cuckoo_simd import FrozenFilter

library = sys.argv[1]
assert library not in sys.modules
sys.modules[library] = ModuleType(library)

members = FrozenFilter.from_keys((date.min,))
assert members.contains_batch(iter([date.min, date.max])).tolist() == [True, False]
with pytest.raises(TypeError, match="cannot be a key"):
    members.contains_batch([object()])
print("passed")
