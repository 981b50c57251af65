"""The output of `cuckoo probe` reads back equal to its input, in PyArrow, DuckDB and `cuckoo`."""

import json
from datetime import datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from samples import (
    SAMPLES,
    CommandError,
    connect_duckdb,
    read_table,
    run_cuckoo,
    widen_float16,
    write_table,
)

from cuckoo_simd import FrozenFilter, load


@pytest.fixture
def copy_rows(tmp_path):
    """A function that passes every row of some inputs with an `id` through `probe`."""
    filter_path = tmp_path / "ids.cf"
    FrozenFilter.from_keys(range(1000)).save(filter_path)

    def copy(*inputs, suffix):
        output = tmp_path / f"output.{suffix}"
        run_cuckoo("probe", filter_path, *inputs, "--key", "id", "-o", output)
        return output

    return copy


def make_table(**columns):
    return pa.table({"id": range(len(next(iter(columns.values())))), **columns})


def make_wide_table():
    """Return a table with a column for each sample, padded with nulls."""
    row_count = max(len(sample.values) for sample in SAMPLES)
    columns = [[s.values, pa.nulls(row_count - len(s.values), s.values.type)] for s in SAMPLES]
    return make_table(**{f"c{i}": pa.concat_arrays(parts) for i, parts in enumerate(columns)})


def query_rows(source):
    """Return the types and, as text, the rows that DuckDB reads from a Parquet file or a table."""
    connection = connect_duckdb()
    if isinstance(source, pa.Table):
        relation = connection.from_arrow(widen_float16(source))
    else:
        relation = connection.read_parquet(str(source))
    return relation.types, relation.select("COLUMNS(*)::VARCHAR").fetchall()


def assert_same_values(actual, expected):
    """Compare two tables, with NaN equal to NaN, after a cast that cannot change a value."""
    assert actual.column_names == expected.column_names
    for name, left, right in zip(actual.column_names, actual, expected, strict=True):
        left = left.cast(right.type)
        if pa.types.is_floating(right.type):
            assert repr(left.to_pylist()) == repr(right.to_pylist()), name
        else:
            assert left.equals(right), name


@pytest.mark.parametrize("target", ["parquet", "arrow", "arrows"])
@pytest.mark.parametrize("source", ["parquet", "arrow"])
def test_every_key_type_keeps_its_values(source, target, tmp_path, copy_rows):
    table = make_wide_table()
    nested = pa.array([[{"t": 5}]] * len(table), pa.list_(pa.struct({"t": pa.timestamp("s")})))
    table = table.append_column("nested", nested)
    input_path = write_table(table, tmp_path / f"input.{source}")
    output = copy_rows(input_path, suffix=target)
    assert_same_values(read_table(output), table)
    if target == "parquet":
        # Parquet has no seconds and no `date64`, so the types are those of PyArrow's own file.
        reference = write_table(table, tmp_path / "reference.parquet")
        assert read_table(output).schema.types == read_table(reference).schema.types
        assert query_rows(output) == query_rows(reference)
    elif source == "arrow":
        assert read_table(output).schema == table.schema


@pytest.mark.parametrize("target", ["csv", "tsv"])
def test_text_output_has_the_same_keys_and_values(target, tmp_path, copy_rows):
    connection, delimiter = connect_duckdb(), "," if target == "csv" else "\t"
    for sample in SAMPLES:
        table = make_table(key=sample.values)
        input_path = write_table(table, tmp_path / "input.arrow")
        output, filter_path = copy_rows(input_path, suffix=target), tmp_path / "keys.cf"
        run_cuckoo("build", input_path, "--key", "key", "-o", filter_path)
        match_count = run_cuckoo("probe", filter_path, output, "--key", "key", "--count")
        assert int(match_count) == len(table) - 1, sample

        if sample.kind == "binary":
            options = pa.csv.ConvertOptions(
                column_types={"key": pa.binary()},
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            )
            parse_options = pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
            actual = pa.csv.read_csv(output, parse_options=parse_options, convert_options=options)
            assert actual["key"].to_pylist() == sample.values.to_pylist(), sample
            continue
        expected = connection.from_arrow(widen_float16(table))
        columns = dict(zip(expected.columns, map(str, expected.types), strict=True))
        actual = connection.read_csv(
            str(output), sep=delimiter, header=True, columns=columns, allow_quoted_nulls=False
        )
        assert actual.except_(expected).select("key::VARCHAR").fetchall() == [], sample
        assert len(actual) == len(table)


def test_parquet_keeps_the_types_that_arrow_lacks(tmp_path, copy_rows):
    input_path = tmp_path / "input.parquet"
    connect_duckdb().sql("""
        SELECT range AS id, INTERVAL '14 months 3 days 0.5 seconds' * range AS span,
               [span] AS spans, uuid() AS uuid, 'b'::ENUM('a', 'b') AS choice, '[1]'::JSON AS json,
               '09:30:00+00'::TIMETZ AS zoned_time, {'a': range}::VARIANT AS variant,
               'POINT(1 2)'::GEOMETRY AS point, MAP {range: 'a'} AS pairs,
               -range::DECIMAL(30, 2) AS debt
        FROM range(5)
    """).write_parquet(str(input_path))
    output = copy_rows(input_path, suffix="parquet")
    assert query_rows(output) == query_rows(input_path)
    assert read_table(output).equals(read_table(input_path), check_metadata=True)

    inputs = [tmp_path / "INT.parquet", tmp_path / "BIGINT.parquet"]
    for path in inputs:
        query = f"SELECT 1::{path.stem} AS id, 2::VARIANT AS v"
        connect_duckdb().sql(query).write_parquet(str(path))
    with pytest.raises(CommandError, match='"v" keeps its VARIANT type only'):
        copy_rows(*inputs, suffix="parquet")
    with pytest.raises(CommandError, match='"spans" can only be written to Parquet'):
        copy_rows(input_path, suffix="arrow")
    for column, name in (("variant", "arrow.parquet.variant"), ("span", "Interval")):
        with pytest.raises(CommandError, match=f"{name}.* cannot be a key"):
            run_cuckoo("build", input_path, "--key", column, "-o", tmp_path / "keys.cf")


def test_intervals_keep_their_months_or_are_rejected(tmp_path, copy_rows):
    input_path, connection = tmp_path / "input.parquet", connect_duckdb()
    expected = connection.sql("SELECT 1 AS id, INTERVAL '14 months 3 days 0.5 seconds' AS span")
    expected.write_parquet(str(input_path))
    text = connection.read_csv(str(copy_rows(input_path, suffix="csv")))
    expected_rows = expected.select("span::VARCHAR").fetchall()
    assert text.select("span::INTERVAL::VARCHAR").fetchall() == expected_rows
    arrow_path = copy_rows(input_path, suffix="arrow")
    assert query_rows(read_table(arrow_path)) == query_rows(input_path)
    with pytest.raises(CommandError, match='column "span" of type Interval'):
        copy_rows(arrow_path, suffix="parquet")


@pytest.mark.parametrize(
    "timestamps",
    [
        pa.array([datetime(9999, 12, 31), datetime(1, 1, 1), None], pa.timestamp("us")),
        pa.array([1_700_000_000_000_000_001, -1, None], pa.timestamp("ns")),
    ],
    ids=["range", "precision"],
)
def test_int96_timestamps_are_preserved(timestamps, tmp_path, copy_rows):
    table, input_path = make_table(key=timestamps), tmp_path / "input.parquet"
    # PyArrow keeps Spark's key when it rewrites a file, whatever the precision.
    with pq.ParquetWriter(input_path, table.schema, flavor="spark", store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"})
    output = pq.ParquetFile(
        copy_rows(input_path, suffix="parquet"), coerce_int96_timestamp_unit=timestamps.type.unit
    )
    assert output.schema.column(1).physical_type == "INT96"
    assert output.read().equals(table)
    assert read_table(copy_rows(input_path, suffix="arrow")).equals(table)

    filter_path = tmp_path / "keys.cf"
    FrozenFilter.from_keys(timestamps).save(filter_path)
    assert int(run_cuckoo("probe", filter_path, input_path, "--key", "key", "--count")) == 2


@pytest.mark.parametrize("source", ["parquet", "arrows"])
def test_narrow_dictionaries_stay_readable(source, tmp_path, copy_rows):
    data_type = pa.dictionary(pa.int8(), pa.string())
    parts = [
        make_table(name=pa.array([f"{part}-{row}" for row in range(100)], data_type))
        for part in range(3)
    ]
    table = pa.concat_tables(parts).replace_schema_metadata({"owner": "sales"})
    input_path = tmp_path / f"input.{source}"
    new_writer = pq.ParquetWriter if source == "parquet" else pa.ipc.new_stream
    with new_writer(str(input_path), table.schema) as writer:
        for batch in table.to_batches():
            writer.write_batch(batch)
    output = copy_rows(input_path, suffix="parquet")
    assert pq.read_table(output).schema == table.schema
    assert pq.read_table(output).to_pydict() == table.to_pydict()
    assert pq.read_metadata(output).metadata[b"owner"] == b"sales"


def test_a_column_that_arrow_rejects_passes_through(tmp_path, copy_rows):
    frame = pl.DataFrame({"id": [1, 2], "wide": pl.Series([2**100, -1], dtype=pl.Int128)})
    frame = frame.with_columns(span=timedelta(seconds=5))
    frame.write_parquet(tmp_path / "input.parquet")
    assert pl.read_parquet(copy_rows(tmp_path / "input.parquet", suffix="parquet")).equals(frame)
    with pytest.raises(CommandError, match='"wide" can only be written to Parquet'):
        copy_rows(tmp_path / "input.parquet", suffix="csv")

    build = ["build", tmp_path / "input.parquet", "-o", tmp_path / "keys.cf", "--key"]
    with pytest.raises(CommandError, match='"wide" cannot be a key'):
        run_cuckoo(*build, "wide")
    run_cuckoo(*build, "span")
    assert timedelta(seconds=5) in load(tmp_path / "keys.cf")


def test_out_of_range_values_widen_their_arrow_type(tmp_path, copy_rows):
    price = pa.array([Decimal("123456789012.34")], pa.decimal128(14, 2)).view(pa.decimal128(3, 2))
    table = make_table(price=price, day=pa.array([1500], pa.int64()).view(pa.date64()))
    output = copy_rows(write_table(table, tmp_path / "input.arrow"), suffix="parquet")
    assert read_table(output).to_pylist() == [
        {"id": 0, "price": Decimal("123456789012.34"), "day": datetime(1970, 1, 1, 0, 0, 1, 500000)}
    ]


@pytest.mark.parametrize("target", ["parquet", "arrow"])
def test_several_inputs_are_unified(target, tmp_path, copy_rows):
    first = make_table(
        at=pa.array([1], pa.timestamp("ms", "UTC")),
        count=pa.array([1], pa.int32()),
        note=pa.nulls(1),
        price=pa.array([Decimal("1.5")], pa.decimal128(3, 1)),
        name=pa.array(["a"]).dictionary_encode(),
    )
    second = make_table(
        at=pa.array([1], pa.timestamp("us", "+00:00")),
        count=pa.array([2**40]),
        note=pa.array(["text"]),
        price=pa.array([Decimal("1000.25")], pa.decimal128(6, 2)),
        name=pa.array(["b"], pa.large_string()),
    )
    inputs = write_table(first, tmp_path / "a.parquet"), write_table(second, tmp_path / "b.parquet")
    rows = read_table(copy_rows(*inputs, suffix=target)).to_pylist()
    assert rows == first.to_pylist() + second.to_pylist()


def test_a_widened_decimal_keeps_the_scale_of_other_inputs(tmp_path, copy_rows):
    overflowing = pa.array([Decimal(12345)], pa.decimal128(5, 0)).view(pa.decimal128(3, 0))
    first = write_table(make_table(price=overflowing), tmp_path / "a.arrow")
    second = write_table(make_table(price=[Decimal("1.55")]), tmp_path / "b.arrow")
    prices = read_table(copy_rows(first, second, suffix="parquet"))["price"]
    assert prices.to_pylist() == [Decimal(12345), Decimal("1.55")]


@pytest.mark.parametrize("category_count", [3, 256, 300])
@pytest.mark.parametrize("source", ["parquet", "arrow"])
def test_ordered_categories_keep_their_order(source, category_count, tmp_path, copy_rows):
    categories = [f"level {index}" for index in range(category_count)]
    levels = [None if row % 7 == 0 else categories[-1 - row % 2] for row in range(2000)]
    frame = pd.DataFrame({"id": range(2000)})
    frame["level"] = pd.Categorical(levels, categories, ordered=True)
    frame["none"] = pd.Categorical([None] * len(frame), categories, ordered=True)
    input_path = tmp_path / f"input.{source}"
    (frame.to_parquet if source == "parquet" else frame.to_feather)(input_path)
    output = copy_rows(input_path, suffix="parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(output), frame[:1000], check_categorical=False)
    assert pd.read_parquet(output)["level"].dtype == frame["level"].dtype
    assert pl.read_parquet(output)["level"].to_list() == levels[:1000]
    assert [row[1] for row in query_rows(output)[1]] == levels[:1000]


@pytest.mark.parametrize("values", [[True, False], [Decimal("1.5"), Decimal(2)], [7, 8]])
def test_categories_of_any_type_are_read(values, tmp_path, copy_rows):
    input_path = tmp_path / "input.parquet"
    pd.DataFrame({"id": [0, 1], "key": pd.Categorical(values)}).to_parquet(input_path)
    assert read_table(copy_rows(input_path, suffix="arrow"))["key"].to_pylist() == values


@pytest.mark.parametrize("source", ["parquet", "arrow"])
def test_fixed_size_binary_statistics_are_not_truncated(source, tmp_path, copy_rows):
    table = make_table(digest=pa.array([b"a" * 65, b"b" * 65], pa.binary(65)))
    output = copy_rows(write_table(table, tmp_path / f"input.{source}"), suffix="parquet")
    query = f"SELECT stats_max_value FROM parquet_metadata('{output}')"
    query += " WHERE path_in_schema = 'digest'"
    assert connect_duckdb().sql(query).fetchall() == [("b" * 65,)]


def test_metadata_specific_to_one_input_is_dropped(tmp_path, copy_rows):
    inputs = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for path, values in zip(inputs, (["a", "b"], ["c", "a"]), strict=True):
        keys = pl.Series(values, dtype=pl.Enum(values))
        pl.DataFrame({"id": [0, 1], "key": keys}).write_parquet(path)
    assert pl.read_parquet(copy_rows(*inputs, suffix="parquet"))["key"].to_list() == list("abca")

    def write_points(path, **column):
        geo = json.dumps({"columns": {"point": column}})
        metadata = {"geo": geo, "part": path.name}
        write_table(make_table(point=[b""]).replace_schema_metadata(metadata), path)

    write_points(inputs[0], crs="A", bbox=[0, 0, 1, 1])
    write_points(inputs[1], crs="A", bbox=[5, 5, 6, 6])
    metadata = pq.read_schema(copy_rows(*inputs, suffix="parquet")).metadata
    assert list(metadata) == [b"geo"]
    expected = {"columns": {"point": {"crs": "A", "geometry_types": []}}}
    assert json.loads(metadata[b"geo"]) == expected
    write_points(inputs[1], crs="B")
    with pytest.raises(CommandError, match="coordinate systems"):
        copy_rows(*inputs, suffix="parquet")
