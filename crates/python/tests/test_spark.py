"""A join's result is the same with the pre-filter, on a cluster of two executor processes."""

import os
import sys
from collections import Counter
from decimal import Decimal

import pytest
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from samples import run_cuckoo

from cuckoo_simd import FilterFullError, FrozenFilter
from cuckoo_simd import spark as cuckoo
from cuckoo_simd.spark import build_filter, filter_rows, prefilter

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = os.environ["SPARK_LOCAL_HOSTNAME"] = "127.0.0.1"
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.maxResultSize": "1m",
        "spark.default.parallelism": "6",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings)
    with session.getOrCreate() as session:
        yield session


def collect_rows(frame):
    return Counter(map(repr, frame.collect()))


def test_the_join_is_unchanged_and_the_filter_runs_before_the_shuffle(spark):
    large = spark.range(200_000).select((F.col("id") % 50_000).alias("key"), "id")
    small = spark.range(0, 50_000, 100, 8).select(F.col("id").cast("int").alias("key"))
    small = small.union(small)
    filtered = prefilter(large, small, "key")
    joined = filtered.join(small, "key")
    assert collect_rows(joined) == collect_rows(large.join(small, "key"))
    assert 2000 <= filtered.count() < 2200
    plan = filtered.join(small, "key")._jdf.queryExecution().executedPlan().toString()
    large_side = plan[: plan.index("Range (0, 200000")]
    assert large_side.index("Exchange") < large_side.index("cuckoo_contains")
    assert large_side.count("ArrowEvalPython") == 1


@pytest.mark.parametrize("nulls_equal", [False, True])
def test_keys_of_several_types_with_nulls(spark, nulls_equal):
    large = spark.range(3000).selectExpr(
        "nullif(concat('k', id % 7), 'k0') AS text",
        "timestamp_seconds(id % 11) AS instant",
        "element_at(array(double('nan'), -0.0D, 1.5D), int(id % 3) + 1) AS number",
        "id",
    )
    small = large.where("id < 30").selectExpr("text AS a", "instant AS b", "abs(number) AS c")
    pairs = list(zip(["text", "instant", "number"], "abc", strict=True))
    condition = [
        F.col(x).eqNullSafe(F.col(y)) if nulls_equal else F.col(x) == F.col(y) for x, y in pairs
    ]
    filtered = prefilter(large, small, *zip(*pairs, strict=True), nulls_equal=nulls_equal)
    assert collect_rows(filtered) == collect_rows(large.join(small, condition, "semi"))


def test_nulls_inside_a_struct_match(spark):
    large = spark.range(6).selectExpr("named_struct('a', nullif(id % 3, 0), 'b', 'x') AS key")
    small = large.where("key.a IS NULL")
    assert prefilter(large, small, "key").count() == large.join(small, "key", "semi").count() == 2


def test_neither_the_keys_nor_all_partial_filters_reach_the_driver(spark):
    # Either would be over 2 MB, and the session rejects results of over 1 MB.
    keys = spark.range(350_000).select(F.xxhash64("id").alias("key"))
    built = build_filter(keys, "key", capacity=350_000, false_positive_rate=0.05)
    assert filter_rows(keys, "key", built).count() == 350_000


def test_numbers_that_spark_rounds_before_it_compares(spark):
    large = spark.createDataFrame([(2**53 + 1,), (5,)], "key long")
    small = spark.createDataFrame([(2.0**53,)], "key double")
    assert prefilter(large, small, "key").count() == large.join(small, "key").count() == 1
    large = spark.createDataFrame([(Decimal("1.01"),)], "key decimal(38,18)")
    small = spark.createDataFrame([(Decimal(1),)], "key decimal(38,0)")
    assert prefilter(large, small, "key").count() == large.join(small, "key").count()


def test_an_empty_small_side(spark):
    built = build_filter(spark.range(0), "id")
    assert (len(built), built.key_type) == (0, "int")
    assert filter_rows(spark.range(10), "id", built).count() == 0


def test_keys_that_exceed_the_capacity(spark, monkeypatch):
    keys = spark.range(3000)
    for capacity in (10, 2000):  # Full in a partition, and full in the merge.
        with pytest.raises(FilterFullError, match=f"more than {capacity}"):
            build_filter(keys, "id", capacity=capacity)
    monkeypatch.setattr(cuckoo, "_estimate_distinct", lambda _: 100)  # Forces a retry.
    assert build_filter(keys, "id").contains_batch(range(3000)).all()


def test_key_types_that_would_drop_matching_rows_are_rejected(spark):
    numbers = spark.range(1)
    text = numbers.selectExpr("string(id) AS id")
    with pytest.raises(TypeError, match="int keys with the filter's text"):
        prefilter(numbers, text, "id")
    with pytest.raises(TypeError, match="text keys with the filter's int"):
        filter_rows(text, "id", FrozenFilter.from_keys([1]))
    with pytest.raises(TypeError, match="UTF8_LCASE"):
        prefilter(text, text.selectExpr("id COLLATE UTF8_LCASE AS id"), "id")
    spark.sql("CREATE TABLE padded (id CHAR(5)) USING parquet")
    with pytest.raises(TypeError, match="rtrim"):
        prefilter(text, spark.table("padded"), "id")


def test_cli_preserves_spark_timestamps(spark, tmp_path):
    values = "(1, TIMESTAMP '9999-12-31 00:00:00'), (2, TIMESTAMP '2024-01-31 09:30:00.123456')"
    frame = spark.sql(f"SELECT * FROM VALUES {values} AS rows(id, at)")
    frame.coalesce(1).write.parquet(str(tmp_path / "input"))
    [source] = (tmp_path / "input").glob("*.parquet")
    filter_path, output_path = tmp_path / "keys.cf", tmp_path / "output.parquet"
    run_cuckoo("build", source, "--key", "at", "-o", filter_path)
    run_cuckoo("probe", filter_path, source, "--key", "at", "-o", output_path)
    kept = spark.read.parquet(str(output_path))
    assert kept.dtypes == frame.dtypes
    columns = "id", "unix_micros(at) AS t"
    assert collect_rows(kept.selectExpr(*columns)) == collect_rows(frame.selectExpr(*columns))
