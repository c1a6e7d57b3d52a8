"""`profile` against the server's own summary of the same file, and against Spark's counts."""

import json
import logging

import pytest
from conftest import free_port

import dagcast

ROWS = 40_000
EVERY_KIND = [
    "id AS order_id",
    "concat('cüstomer-', id % 9000) AS customer",
    "IF(id % 50 = 0, NULL, double(id % 12000) / 2) AS part_key",
    "IF(id < 3, 'rare', IF(id % 2 = 0, 'even', NULL)) AS `the.kind`",
    "date_add(DATE '2025-01-01', int(id % 400)) AS day",
    "timestamp_micros(1700000000000000 + id % 900 * 1234567) AS seen",
    "CAST(id % 100 / 100 AS DECIMAL(5, 2)) AS discount",
    "CASE id % 5 WHEN 0 THEN float('NaN') WHEN 1 THEN float('-Infinity') ELSE float(id % 7 / 10) END AS score",
    "id % 3 = 0 AS paid",
    "unhex(hex(id % 200)) AS digest",
    "IF(id % 4 = 0, NULL, sequence(0, id % 3)) AS items",
    "map('k', string(id % 10)) AS tags",
    "named_struct('x y', id % 10, 'when', DATE '2025-01-01') AS point",
]


class Recording(dagcast.Client):
    def __init__(self, url):
        super().__init__(url, patience_seconds=120)
        self.sent = []

    def request(self, method, path, body=None, **options):
        if method == "PUT":
            self.sent.append(body.decode())
        return super().request(method, path, body, **options)


def estimate(client, sql):
    return client.request("POST", "/v1/estimates/sql", {"sql": sql})["rows"]


@pytest.fixture(scope="module")
def twins(spark, server_url, tmp_path_factory):
    """One file as the table `profiled`, and as `uploaded`."""
    folder = tmp_path_factory.mktemp("twins") / "a [b] c"
    spark.range(0, ROWS, 1, 1).selectExpr(*EVERY_KIND).write.parquet(str(folder))
    client = Recording(server_url)
    (file,) = folder.glob("*.parquet")
    uploaded = client.request("POST", "/v1/tables/uploaded/data", file.read_bytes(), timeout_seconds=120)
    frame = spark.read.parquet(str(folder).replace("[", r"\[").replace("]", r"\]"))
    return dagcast.profile(frame, "profiled", client=client), uploaded, json.loads(client.sent[0])


def test_the_figures_are_those_of_an_upload(twins):
    profiled, uploaded, _ = twins
    for field in ("rows", "size_bytes", "files", "format", "compression"):
        assert profiled[field] == uploaded[field]
    for ours, theirs in zip(profiled["columns"], uploaded["columns"], strict=True):
        for field in ("name", "type", "nulls", "min", "max", "most_common", "average_items"):
            if field != "most_common" or theirs["distinct"] < 8000:
                assert ours.get(field) == theirs.get(field), (ours["name"], field)
        assert ours["distinct"] == pytest.approx(theirs["distinct"], rel=0.02), ours["name"]
        if ours["name"] not in ("digest", "point"):
            assert ours["average_bytes"] == pytest.approx(theirs["average_bytes"]), ours["name"]


def test_the_summary_is_bounded(twins):
    *_, sent = twins
    assert len(sent["sample"]["order_id"]) == 30_000
    assert [keyed["key"] for keyed in sent["key_samples"]] == ["order_id", "part_key", "customer"]
    assert all(14_000 < len(keyed["sample"]["order_id"]) <= 15_000 for keyed in sent["key_samples"])


@pytest.mark.parametrize("key", ["order_id", "customer", "part_key"])
def test_spark_draws_the_keys_that_the_server_does(twins, client, key):
    join = f"SELECT * FROM uploaded a JOIN {{}} b USING ({key}) WHERE a.discount < 0.1 AND b.discount < 0.2"
    assert estimate(client, join.format("profiled")) == pytest.approx(estimate(client, join.format("uploaded")), 0.05)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [("`the.kind` = 'rare'", 3), ("discount < 0.5 AND order_id % 100 < 50", 20_000), ("point.`x y` = 1", 4000)],
)
def test_estimates_are_near_the_truth(twins, client, condition, rows):
    assert estimate(client, f"SELECT * FROM profiled WHERE {condition}") == pytest.approx(rows, rel=0.05)


def test_a_table_is_read_again_only_when_it_has_changed(spark, server_url, name):
    client = Recording(server_url)
    rows = spark.range(0, 100, 1, 1).selectExpr("id", "id % 2 AS half")
    rows.write.partitionBy("half").saveAsTable(name)
    first = dagcast.profile(name, spark=spark, client=client)
    assert (first["rows"], first["files"], first["partitioned_by"]) == (100, 2, ["half"])
    assert dagcast.profile(name, spark=spark, client=client) == first
    assert len(client.sent) == 1

    rows.write.insertInto(name)
    assert dagcast.profile(name, spark=spark, client=client)["rows"] == 200
    assert estimate(client, f"SELECT * FROM {name} WHERE half = 1") == 100


def test_what_is_computed_is_never_taken_for_unchanged(spark, server_url, name, tmp_path):
    client = Recording(server_url)
    spark.range(10).write.parquet(str(tmp_path / "t"))
    frame = spark.read.parquet(str(tmp_path / "t"))
    assert dagcast.profile(frame.where("id < 4"), name, client=client)["rows"] == 4
    empty = dagcast.profile(frame.where("id < 0"), name, client=client)
    assert (empty["rows"], "size_bytes" in empty) == (0, False)


def test_values_are_sent_without_rare_text(spark, server_url, name):
    client = Recording(server_url)
    kind = "CASE WHEN id < 19 THEN 'a secret' WHEN id < 39 THEN 'few' ELSE 'label' END AS kind"
    frame = spark.range(20_000).selectExpr("id * id AS square", "concat('secret-', id) AS word", kind)
    dagcast.profile(frame, name, send="values", client=client)
    assert "secret" not in client.sent[0]
    assert estimate(client, f"SELECT * FROM {name} WHERE square < 1000000") == pytest.approx(1000, rel=0.1)
    assert estimate(client, f"SELECT * FROM {name} WHERE kind = 'few'") == 20

    table = dagcast.profile(frame, name, send="counts", client=client)
    assert "secret" not in client.sent[1] and "label" not in client.sent[1]
    assert table["columns"][2]["distinct"] == 3


@pytest.mark.parametrize("send", ["rows", "values"])
def test_no_value_of_a_withheld_column_is_sent(spark, server_url, name, send):
    client = Recording(server_url)
    columns = ["concat('secret-', id % 2000) AS User_id", "987654321 AS salary", "id % 2 AS half"]
    spark.range(0, ROWS, 1, 1).selectExpr(*columns).write.saveAsTable(name)
    with pytest.raises(ValueError, match="did you mean `salary`"):
        dagcast.profile(name, withhold="salry", spark=spark, client=client)
    dagcast.profile(name, send=send, spark=spark, client=client)
    table = dagcast.profile(name, send=send, withhold=["user_ID", "salary"], spark=spark, client=client)
    for text in (client.sent[1], json.dumps(table)):
        assert "secret" not in text and "987654321" not in text
    assert table["columns"][0]["distinct"] == pytest.approx(2000, rel=0.02)
    assert estimate(client, f"SELECT * FROM {name} WHERE half = 1") == ROWS / 2


def test_long_and_opaque_values_stay_behind(spark, server_url, name):
    client = Recording(server_url)
    columns = ["repeat('x', 100000) AS essay", "IF(id = 0, repeat('é', 100000), 'a') AS note", "NULL AS nothing"]
    frame = spark.range(500).selectExpr(*columns, "make_dt_interval(int(id)) AS wait")
    essay, note, nothing, wait = dagcast.profile(frame, name, client=client)["columns"]
    assert len(client.sent[0]) < 20_000
    assert (essay["average_bytes"], note["distinct"], nothing["nulls"], wait["type"]) == (100_000, 2, 500, "interval")


def test_without_a_server_nothing_is_read(spark, name, caplog):
    client = dagcast.Client(f"http://127.0.0.1:{free_port()}")
    with caplog.at_level(logging.WARNING, "dagcast"):
        assert dagcast.profile(spark.range(1).selectExpr("raise_error('read') AS a"), name, client=client) is None
    assert "carrying on without the service" in caplog.text
