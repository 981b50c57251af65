"""Pre-filter the large side of a Spark join before its shuffle.

    large = prefilter(lineitem, orders, "l_orderkey", "o_orderkey")
    joined = large.join(orders, large.l_orderkey == orders.o_orderkey)

Executors build partial filters, which merge in a tree, so no key reaches the driver. This needs
PySpark 4.1 or later in classic mode, and this package and PyArrow on every executor.
"""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import arrow_udf
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import BooleanType, DataType, NumericType, StringType, StructType

from . import CuckooFilter, Filter, FilterFullError, FrozenFilter
from ._native import build_to_fit

__all__ = ["build_filter", "filter_rows", "prefilter"]

Keys = str | Column | Sequence[str | Column]


def prefilter(
    large: DataFrame,
    small: DataFrame,
    on: Keys,
    small_on: Keys | None = None,
    *,
    capacity: int | None = None,
    false_positive_rate: float | None = None,
    nulls_equal: bool = False,
) -> DataFrame:
    """Return `large` without nearly all of the rows that have no match in `small`.

    Every row that has a match stays, so an inner or semi join with `small` is unchanged. `on`
    names the key of `large`, and `small_on` that of `small` if it differs. The other arguments
    are those of `build_filter`.

    This reads `small` now and the join reads it again, so cache one that can change in between.
    """
    large_keys = _to_columns(on)
    small_keys = _to_columns(on if small_on is None else small_on)
    if len(large_keys) != len(small_keys):
        raise ValueError(f"the keys have {len(large_keys)} and {len(small_keys)} columns")
    for index, (left, right) in enumerate(zip(large_keys, small_keys, strict=True)):
        sides = large.select(left), small.select(right)
        if all(isinstance(side.schema[0].dataType, NumericType) for side in sides):
            # Spark joins numbers in their common type, which can round them.
            common = sides[0].union(sides[1]).schema[0].dataType
            large_keys[index], small_keys[index] = left.cast(common), right.cast(common)
    # Incompatible key types raise here, before the build.
    empty_filter = FrozenFilter.from_keys(_make_empty_keys(small, small_keys))
    empty_filter.contains_batch(_make_empty_keys(large, large_keys))
    built = build_filter(
        small,
        small_keys,
        capacity=capacity,
        false_positive_rate=false_positive_rate,
        nulls_equal=nulls_equal,
    )
    return filter_rows(large, large_keys, built)


def build_filter(
    frame: DataFrame,
    on: Keys,
    *,
    capacity: int | None = None,
    false_positive_rate: float | None = None,
    nulls_equal: bool = False,
) -> FrozenFilter:
    """Build a filter of the keys of `frame` on the executors.

    `capacity` bounds the distinct keys, and more raise `FilterFullError`. Without it, a first pass
    estimates them. Set `nulls_equal` for a join on `eqNullSafe`.
    """
    columns = _to_columns(on)
    # These raise on the driver what every executor would.
    empty_keys = _make_empty_keys(frame, columns)
    CuckooFilter(0, false_positive_rate).insert_batch(empty_keys)
    keys = frame.select(*columns).toDF(*empty_keys.column_names)
    # Inside a struct, Spark always finds two nulls equal.
    nulls_equal |= any(isinstance(field.dataType, StructType) for field in keys.schema)

    def try_build(capacity: int) -> CuckooFilter | None:
        return _try_build(keys, capacity, false_positive_rate, nulls_equal)

    merged: CuckooFilter | None
    if capacity is None:
        estimate = _estimate_distinct(keys)
        # The estimate has a standard error of 5%, and the spare capacity covers four of them.
        merged = build_to_fit(estimate, estimate // 5 + 1000, try_build)
    elif capacity < 0:
        raise ValueError(f"the capacity cannot be {capacity}")
    elif (merged := try_build(capacity)) is None:
        raise FilterFullError(f"there are more than {capacity} distinct keys", 0, capacity)
    merged.insert_batch(empty_keys)  # Records the key type even if there were no rows.
    return merged.freeze()


def filter_rows(frame: DataFrame, on: Keys, members: Filter) -> DataFrame:
    """Broadcast `members`, and return the rows of `frame` whose key may be in it.

    Only the key columns are sent to Python. Keys that cannot be compared raise `TypeError` at once.
    """
    columns = _to_columns(on)
    empty_keys = _make_empty_keys(frame, columns)
    members.contains_batch(empty_keys)
    names = empty_keys.column_names
    broadcast = frame.sparkSession.sparkContext.broadcast(members)

    def cuckoo_contains(*keys: pa.Array) -> pa.Array:
        return pa.array(broadcast.value.contains_batch(pa.table(list(keys), names=names)))

    # Spark may infer this filter for the other side of a join too. Calling it nondeterministic
    # would stop that, but would also keep later filters from reaching the scan.
    contains = arrow_udf(cuckoo_contains, BooleanType())  # type: ignore[call-overload]
    return frame.filter(contains(*columns))


def _estimate_distinct(keys: DataFrame) -> int:
    return int(keys.select(F.approx_count_distinct(F.xxhash64(*keys.columns))).collect()[0][0])


def _try_build(
    keys: DataFrame, capacity: int, rate: float | None, nulls_equal: bool
) -> CuckooFilter | None:
    """Return the merged filter, or `None` if it is full, which must not fail and retry a task."""

    def make_filter() -> CuckooFilter:
        return CuckooFilter(capacity, rate, nulls_equal=nulls_equal)

    def build_partial(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        partial, saved = make_filter(), None
        try:
            for batch in batches:
                partial.insert_batch(batch)
            saved = partial.to_bytes()
        except FilterFullError:
            for _ in batches:
                pass
        yield pa.record_batch({"filter": pa.array([saved], pa.binary())})

    def merge_partials(
        left: CuckooFilter | None, right: CuckooFilter | None
    ) -> CuckooFilter | None:
        if left is None or right is None:
            return None
        try:
            left.merge(right)
        except FilterFullError:
            return None
        return left

    # Each partial filter has the full size, so there is one for each core, not for each partition.
    cores = keys.sparkSession.sparkContext.defaultParallelism
    rows = keys.coalesce(cores).mapInArrow(build_partial, "filter binary").rdd
    partials = rows.map(lambda row: row[0] and CuckooFilter.from_bytes(row[0]))
    if partials.getNumPartitions() == 0:
        return make_filter()
    # At most 16 filters merge at each level.
    depth = max(2, (partials.getNumPartitions().bit_length() + 3) // 4)
    return partials.treeReduce(merge_partials, depth)


def _to_columns(on: Keys) -> list[Column]:
    keys = [on] if isinstance(on, str | Column) else list(on)
    if not keys:
        raise ValueError("a key needs at least one column")
    return [F.col(key) if isinstance(key, str) else key for key in keys]


def _make_empty_keys(frame: DataFrame, columns: list[Column]) -> pa.Table:
    """Return an empty table of the key's types."""
    schema = frame.select(*columns).schema
    _check_bytewise(schema)
    types = [to_arrow_type(field.dataType, timezone="UTC") for field in schema]
    return pa.table({f"key{index}": pa.array([], type_) for index, type_ in enumerate(types)})


def _check_bytewise(data_type: DataType) -> None:
    """Reject strings that Spark finds equal though their bytes differ."""
    if isinstance(data_type, StringType) and not data_type.isUTF8BinaryCollation():
        raise TypeError(
            f"a filter compares bytes, so it would lose rows under the {data_type.collation} "
            "collation; normalise the key and give it the UTF8_BINARY collation"
        )
    if isinstance(data_type, StructType):
        for field in data_type:
            declared = field.metadata.get("__CHAR_VARCHAR_TYPE_STRING", "")
            if "char(" in declared.replace("varchar(", ""):
                raise TypeError(
                    f"Spark pads the {declared} key {field.name} when it compares; "
                    "pass rtrim of the key on both sides"
                )
            _check_bytewise(field.dataType)
