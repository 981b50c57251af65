import pytest

from cuckoo_simd import CuckooFilter, GrowingFilter


@pytest.fixture(params=[CuckooFilter, GrowingFilter])
def mutable_class(request):
    """Each class that can insert and remove."""
    return request.param
