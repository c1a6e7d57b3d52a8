"""The client sends the Spark settings that the server reads, and no others."""

import re

from conftest import PACKAGE

import dagcast

PAGE = (PACKAGE.parents[1] / "docs" / "spark-settings.md").read_text()


def test_the_allow_list_is_the_servers_table(spark, monkeypatch):
    listed = set(re.findall(r"^\| `(spark\.[\w.]+)`", PAGE, re.MULTILINE))
    aliases = {"spark.sql.execution.arrow.enabled"}
    assert all(f"`{alias}`" in PAGE for alias in aliases)
    assert dagcast._cluster._SETTINGS | {"spark.master"} == listed | aliases

    conf = {"spark.master": "k8s://https://host:443", "spark.hadoop.fs.s3a.secret.key": "hush", "spark.task.cpus": "2"}
    monkeypatch.setattr("dagcast._cluster._all_settings", lambda _: conf)
    sent = dagcast.describe_cluster(spark)["spark_conf"]
    assert (sent["spark.master"], sent["spark.task.cpus"]) == ("k8s:", "2")
    assert sent.keys() <= listed
