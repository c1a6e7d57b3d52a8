"""Have real Spark print plans that hold encryption keys, into keyed-plans.json.gz. Every key has `hunter2` in it.

Needs: pip install pyspark
"""

import contextlib
import gzip
import io
import json
import tempfile
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f


def printed(frame: DataFrame, mode: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        frame.explain(mode)
    return text.getvalue()


def main() -> None:
    with tempfile.TemporaryDirectory() as warehouse:
        spark = SparkSession.builder.master("local[1]").config("spark.sql.warehouse.dir", warehouse).getOrCreate()
        spark.sql("CREATE TABLE people (id BIGINT, ssn STRING, customer_key_material STRING) USING parquet")
        people = spark.table("people")
        with_key = people.withColumn("k", f.lit("hunter2-hunter2!"))
        nested = "aes_decrypt(aes_encrypt(ssn, md5('hunter2'), 'ECB'), concat(substr(ssn, 1, 9), 'hunter2')) AS c"
        frames = {
            "punctuation": people.select(f.aes_encrypt("ssn", f.lit("pa, ss)(w0rd #1 ]hunter2"))),
            "column": with_key.select("id", f.try_aes_decrypt(f.unbase64("ssn"), f.col("k")).alias("c")),
            "derived": people.selectExpr(nested).groupBy("c").count(),
            "stored_key": people.select(f.aes_encrypt("ssn", "customer_key_material")),
        }
        modes = ["extended", "formatted"]
        plans = {f"{name} {mode}": printed(frame, mode) for name, frame in frames.items() for mode in modes}
    text = json.dumps(plans, indent=1).replace(warehouse, "/tmp/wh")
    Path(__file__).with_name("keyed-plans.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
