"""The documented examples run, and each pre-filter keeps the rows of its library's join."""

import itertools
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from cuckoo_simd import FrozenFilter

# The first three values of each list are also the join's small side.
NUMBERS = [1, None, 0, 5, 1]
FLOATS = [float("nan"), None, -0.0, 0.0, 2.5, float("nan")]
TEXTS = ["fig", None, "", "Fig", "fig ", "fig"]
NAIVE_DATETIMES = [datetime(2024, 1, 1), None, datetime(1960, 1, 1), datetime(2024, 1, 1, 0, 0, 1)]
UTC_DATETIMES = [value and value.replace(tzinfo=UTC) for value in NAIVE_DATETIMES]
DECIMALS = [Decimal("1.5"), None, Decimal(-2), Decimal("1.25")]
STRUCTS = [{"a": None, "b": 1}, None, {"a": 1, "b": 1}, {"a": 1, "b": None}]
DATES = [date(2024, 1, 1), None, date(1, 1, 1), date(2024, 1, 2)]


def run_first_example(page):
    """Execute the first Python code block of `page`, and return its globals."""
    text, namespace = (Path(__file__).parents[3] / page).read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], namespace)
    return namespace


prefilter_pandas, prefilter_polars, prefilter_duckdb = (
    run_first_example("docs/python.md")[f"prefilter_{library}"]
    for library in ("pandas", "polars", "duckdb")
)


def list_type_pairs(*families):
    """Return each family's values, with every pair of its types."""
    return [
        pytest.param(values, left, right, id=f"{left}-{right}")
        for values, *types in families
        for left, right in itertools.product(types, repeat=2)
    ]


def test_readme_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_first_example("README.md")["mask"].tolist() == [True, False, False]


@pytest.mark.parametrize("on", ["key", ["key", "part"]])
@pytest.mark.parametrize(
    ("values", "left", "right"),
    list_type_pairs(
        (NUMBERS, "float64", "Int64", "UInt8", "int32[pyarrow]"),
        ([1, 2, 0, 5, 1], "int64", "category"),
        (FLOATS, "float32", "float64", "Float64", "double[pyarrow]"),
        (TEXTS, object, "str", "string[python]", "category"),
        (NAIVE_DATETIMES, "M8[s]", "M8[ns]"),
        (UTC_DATETIMES, "datetime64[us, UTC]", "datetime64[ns, Asia/Tokyo]"),
        (DECIMALS, object),
    ),
)
def test_pandas_prefilter(values, left, right, on):
    large = pd.DataFrame({"key": pd.Series(values, dtype=left), "part": 1}).reset_index()
    small = pd.DataFrame({"key": pd.Series(values[:3], dtype=right), "part": 1})
    kept = prefilter_pandas(large, small, on)
    assert set(kept["index"]) >= set(large.merge(small, on=on)["index"])
    assert 3 <= len(kept) < len(large)


def test_pandas_integers_promoted_to_float_by_nulls():
    large, small = pd.DataFrame({"key": [7, 8, 2**60]}), pd.DataFrame({"key": [7, None]})
    assert small["key"].dtype == float
    assert prefilter_pandas(large, small, "key")["key"].tolist() == [7]
    assert prefilter_pandas(small, large, "key")["key"].tolist() == [7]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("on", ["key", ["key", "part"]])
@pytest.mark.parametrize(
    ("values", "left", "right"),
    list_type_pairs(
        (NUMBERS, pl.Int8, pl.UInt32, pl.Int128),
        (FLOATS, pl.Float32, pl.Float64),
        (TEXTS, pl.String),
        (TEXTS, pl.Categorical),
        (TEXTS, pl.Enum(["", "fig", "Fig", "fig "])),
        (NAIVE_DATETIMES, pl.Datetime("ms")),
        (UTC_DATETIMES, pl.Datetime("ns", "Asia/Tokyo")),
        (DECIMALS, pl.Decimal(10, 2)),
        (DATES, pl.Date),
        (STRUCTS, pl.Struct({"a": pl.Int8, "b": pl.Int8})),
    ),
)
def test_polars_prefilter(values, left, right, on, engine):
    large = pl.DataFrame({"key": pl.Series(values, dtype=left), "part": 1}).with_row_index().lazy()
    small = pl.DataFrame({"key": pl.Series(values[:3], dtype=right), "part": 1}).lazy()
    kept = prefilter_polars(large, small, on).collect(engine=engine)
    assert set(kept["index"]) >= set(large.join(small, on).collect()["index"])
    assert 2 <= len(kept) < len(values)


@pytest.mark.parametrize(
    ("values", "left", "right"),
    list_type_pairs(
        (NUMBERS, "TINYINT", "UBIGINT", "HUGEINT", "DECIMAL(9, 2)"),
        (NUMBERS, "INTEGER", "DOUBLE"),
        (FLOATS, "FLOAT", "DOUBLE"),
        (TEXTS, "VARCHAR", "ENUM('', 'fig', 'Fig', 'fig ')"),
        (NAIVE_DATETIMES, "TIMESTAMP_S", "TIMESTAMP", "TIMESTAMP_NS"),
        (UTC_DATETIMES, "TIMESTAMPTZ"),
        (DECIMALS, "DECIMAL(9, 2)", "DECIMAL(30, 10)"),
        (DATES, "DATE", "TIMESTAMP"),
        (STRUCTS, "STRUCT(a INTEGER, b INTEGER)"),
    ),
)
def test_duckdb_prefilter(values, left, right):
    with duckdb.connect() as connection:
        connection.register("source", pa.table({"key": values, "id": range(len(values))}))
        connection.sql(f"CREATE TABLE large AS SELECT key::{left} AS key, id FROM source")
        connection.sql(f"CREATE TABLE small AS SELECT key::{right} AS key FROM source WHERE id < 3")
        kept = set(prefilter_duckdb(connection).select("id").fetchall())
        assert kept == set(connection.sql("SELECT id FROM large JOIN small USING (key)").fetchall())
        assert 2 <= len(kept) < len(values)


def test_queries_that_run_on_several_threads():
    large = pl.DataFrame({"key": np.arange(1_000_000)})
    small = large.gather_every(100)
    with duckdb.connect(config={"threads": 4}) as connection:
        connection.register("large", large.to_arrow())
        connection.register("small", small.to_arrow())
        from_duckdb = prefilter_duckdb(connection).pl()
    from_polars = prefilter_polars(large.lazy(), small.lazy(), "key").collect(engine="streaming")
    for kept in (from_duckdb, from_polars):
        assert len(kept.join(small, "key")) == 10_000 <= len(kept) < 10_300


def test_each_library_accepts_the_mask_without_conversion():
    members, table = FrozenFilter.from_keys([2]), pa.table({"key": [1, None, 2]})
    mask = members.contains_batch(table["key"])
    assert table.filter(mask)["key"].to_pylist() == [2]
    assert pc.filter(table["key"], mask).to_pylist() == [2]
    assert pl.from_arrow(table).filter(mask)["key"].to_list() == [2]
    assert pl.Series(table["key"]).filter(mask).to_list() == [2]
    assert table.to_pandas()[mask]["key"].tolist() == [2]
