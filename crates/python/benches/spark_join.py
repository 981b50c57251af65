"""Joins TPC-H's lineitem with some of its orders on two executors, with three strategies.

    tpchgen-cli parquet -s 3 --tables lineitem,orders --output-dir DATA
    python crates/python/benches/spark_join.py DATA

Time and shuffle bytes include building the filter. Spark's runtime Bloom filter has its size
thresholds lifted, since by default it serves only scans of over 10 GB and small build sides.
"""

import argparse
import json
import os
import sys
import time
import urllib.request
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from cuckoo_simd.spark import prefilter

BLOOM_PREFIX = "spark.sql.optimizer.runtime.bloomFilter"
SETTINGS: dict[str, Any] = {
    "spark.executor.memory": "3g",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "8",
    # A broadcast join needs no pre-filter, so this forces a shuffle join.
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    f"{BLOOM_PREFIX}.applicationSideScanSizeThreshold": "0",
    f"{BLOOM_PREFIX}.creationSideThreshold": "100g",
}
STRATEGIES = ["plain", "bloom", "cuckoo"]


def run_join(spark: SparkSession, directory: str, strategy: str, end_date: str) -> Any:
    spark.conf.set(f"{BLOOM_PREFIX}.enabled", strategy == "bloom")
    orders = spark.read.parquet(f"{directory}/orders.parquet")
    orders = orders.where(f"o_orderdate < date'{end_date}'")
    items = spark.read.parquet(f"{directory}/lineitem.parquet")
    if strategy == "cuckoo":
        start = time.perf_counter()
        items = prefilter(items, orders, "l_orderkey", "o_orderkey")
        print(f"  build {time.perf_counter() - start:6.1f} s")
    revenue = F.sum(F.col("l_extendedprice") * (1 - F.col("l_discount")))
    query = (
        items.join(orders, items.l_orderkey == orders.o_orderkey)
        .groupBy("o_orderpriority", "l_shipmode")
        .agg(revenue, F.count("*"))
    )
    plan = query._jdf.queryExecution().toString()
    assert ("might_contain" in plan) == (strategy == "bloom"), f"wrong plan for {strategy}: {plan}"
    return sorted(query.collect())


def get_shuffle_bytes(spark: SparkSession) -> int:
    """Return the application's total of shuffle bytes written, from Spark's REST API."""
    context = spark.sparkContext
    context._jsc.sc().listenerBus().waitUntilEmpty()
    url = f"{context.uiWebUrl}/api/v1/applications/{context.applicationId}/stages"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as stages:
        return sum(stage["shuffleWriteBytes"] for stage in json.load(stages))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="the directory of lineitem.parquet and orders.parquet")
    parser.add_argument("--before", default="1992-07-01", help="join the orders before this date")
    parser.add_argument("--rounds", type=int, default=4, help="the first one warms the JVM")
    options = parser.parse_args()

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    os.environ["SPARK_LOCAL_HOSTNAME"] = "127.0.0.1"
    builder = SparkSession.Builder().master("local-cluster[2,1,3072]").config(map=SETTINGS)
    with builder.getOrCreate() as spark:
        results = []
        for strategy in STRATEGIES * options.rounds:
            initial_bytes, start = get_shuffle_bytes(spark), time.perf_counter()
            results.append(run_join(spark, options.data, strategy, options.before))
            seconds = time.perf_counter() - start
            megabytes = (get_shuffle_bytes(spark) - initial_bytes) / 1e6
            assert results[-1] == results[0], f"{strategy} returned {results[-1]}, not {results[0]}"
            print(f"{strategy:8}{seconds:6.1f} s{megabytes:8.1f} MB shuffled", flush=True)


if __name__ == "__main__":
    main()
