import os
import shutil
import sys

import pytest

import dq_plugin as dq
from dq_plugin.spark import register
from tests.anomalies.stays import STAYS
from tests.support import assert_close

pytestmark = [
    pytest.mark.skipif(not (shutil.which("java") or os.environ.get("JAVA_HOME")), reason="Spark needs Java"),
    pytest.mark.xdist_group("spark"),
]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "2500",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            yield session


def test_spark_scores_as_duckdb_does(spark, bank, tmp_path):
    from pyspark.sql.functions import struct

    names = ["loan_pd", "odd_loan", "misfit №1"]
    with dq.connect(bank) as con:
        dq.train(con, names[2], dq.Mismatch(), "loans", features=["amount", "grade", "purpose"])
        con.execute("""
            CREATE TABLE new AS SELECT * REPLACE (
                CASE loan_id % 7 WHEN 0 THEN NULL WHEN 1 THEN 'unheard of' ELSE purpose END AS purpose,
                CASE loan_id % 11 WHEN 0 THEN NULL ELSE amount + 0.01 END::DECIMAL(12, 2) AS amount
            ) FROM loans
        """)
        con.sql("SELECT * RENAME (age AS AGE) FROM new").write_parquet(str(tmp_path / "new.parquet"))
        functions = [register(spark, con, name) for name in names]
        expected = [
            con.execute(f'SELECT loan_id, dq_score, dq_flag FROM "{name}_apply"(new) ORDER BY 1').fetchall()
            for name in names
        ]
    rows = spark.read.parquet(str(tmp_path / "new.parquet"))
    rows.createOrReplaceTempView("new")
    for name, scores in zip(names, expected, strict=True):
        found = spark.sql(f"SELECT loan_id, `{name}`(struct(*)), `{name}_flag`(struct(*)) FROM new").collect()
        assert_close(sorted(found), scores, at=name)
    found = rows.select("loan_id", functions[0](struct("*"))).collect()
    assert_close(sorted(found), [each[:2] for each in expected[0]])


def test_spark_measures_the_same_gaps_between_dates_in_another_time_zone(spark, con, tmp_path):
    con.execute(f"CREATE TABLE stays AS {STAYS}")
    dq.train(con, "stay", dq.Mismatch(trees=10), "stays")
    con.table("stays").write_parquet(str(tmp_path / "stays.parquet"))
    register(spark, con, "stay")
    spark.conf.set("spark.sql.session.timeZone", "America/Adak")
    spark.read.parquet(str(tmp_path / "stays.parquet")).createOrReplaceTempView("stays")
    found = spark.sql("SELECT id, stay(struct(*)) FROM stays").collect()
    assert_close(sorted(found), con.sql("SELECT id, dq_score FROM stay_scored ORDER BY id").fetchall())


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("named_struct('amount', id, 'income', 1)", 'has no column "purpose"'),
        ("named_struct('amount', id, 'income', 1, 'purpose', 2)", 'Column "purpose" held text'),
        ("id", "takes a whole row"),
    ],
)
def test_wrong_input_is_named(spark, bank, argument, message):
    with dq.connect(bank) as con:
        register(spark, con, "odd_loan")
    with pytest.raises(Exception, match=message):
        spark.sql(f"SELECT odd_loan({argument}) FROM range(1)").collect()
