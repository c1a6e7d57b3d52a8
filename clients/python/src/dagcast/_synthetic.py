"""The tables, queries and fits of a calibration. Together they exercise every term of the cost models."""

from __future__ import annotations

_PLACES = 20_000
_WORDS = "array('amber', 'birch', 'cedar', 'delta', 'ember', 'fjord', 'grove', 'heath', 'inlet', 'jetty', 'knoll')"


def tables(events: int) -> dict[str, tuple[int, list[str]]]:
    """Each table's rows, and its columns as functions of a row's `id`."""
    accounts = max(events // 4, 1)

    def draw(salt: int, count: int) -> str:
        return f"pmod(xxhash64(id, {salt}), {count})"

    def words(salt: int, count: int) -> str:
        return f"concat_ws(' ', {', '.join(f'{_WORDS}[int({draw(salt + n, 11)})]' for n in range(count))})"

    event = [
        "id AS event_id",
        f"{draw(1, accounts)} AS account_id",
        f"int({draw(2, _PLACES)}) AS place_id",
        f"date_add(DATE '2020-01-01', int({draw(3, 1500)})) AS day",
        f"CAST({draw(4, 5_000_000)} / 100 AS DECIMAL(14, 2)) AS amount",
        f"CAST({draw(5, 20)} / 100 AS DECIMAL(14, 2)) AS rebate",
        f"{draw(6, 1_000_000)} / 1000 AS score",
        f"{words(7, 1)} AS kind",
        f"{words(10, 6)} AS note",
    ]
    account = [
        "id AS account_id",
        f"int({draw(20, 100)}) AS age",
        f"CAST({draw(21, 10_000_000)} / 100 AS DECIMAL(14, 2)) AS balance",
        f"{words(22, 2)} AS plan",
        "md5(string(id)) AS token",
    ]
    place = ["int(id) AS place_id", f"{words(30, 1)} AS area", f"{words(31, 4)} AS title"]
    return {"events": (events, event), "accounts": (accounts, account), "places": (_PLACES, place)}


_BROADCAST = "{events} JOIN {places} USING (place_id)"
_SHUFFLED = "{events} e JOIN {accounts} a USING (account_id)"

QUERIES = (
    "SELECT * FROM {places}",
    "SELECT area, count(*) FROM {places} GROUP BY area",
    "SELECT * FROM {events}",
    "SELECT event_id, score FROM {events} WHERE day < DATE '2020-06-01'",
    "SELECT count(*) FROM {events} WHERE note LIKE '%cedar%heath%'",
    "SELECT upper(note), year(day) FROM {events} WHERE kind IN ('amber', 'grove', 'knoll')",
    "SELECT avg(score), max(day), min(amount) FROM {events}",
    "SELECT kind, sum(amount * (1 - rebate)), avg(amount) FROM {events} GROUP BY kind",
    "SELECT day, kind, count(*), max(score) FROM {events} GROUP BY day, kind",
    "SELECT account_id, sum(score) FROM {events} GROUP BY account_id",
    "SELECT plan, count(DISTINCT token) FROM {accounts} GROUP BY plan",
    "SELECT * FROM {events} ORDER BY score DESC LIMIT 50",
    "SELECT account_id, balance FROM {accounts} ORDER BY balance",
    "SELECT account_id, rank() OVER (PARTITION BY age ORDER BY balance) FROM {accounts}",
    f"SELECT event_id, score, title FROM {_BROADCAST}",
    f"SELECT area, sum(amount) FROM {_BROADCAST} GROUP BY area",
    f"SELECT count(*) FROM {_BROADCAST} WHERE area = 'birch' AND score < 300",
    "SELECT /*+ BROADCAST(a) */ max(score) FROM " + _SHUFFLED + " WHERE age < 40",
    "SELECT /*+ MERGE(a) */ event_id, age FROM " + _SHUFFLED,
    "SELECT /*+ MERGE(a) */ note, amount, token FROM " + _SHUFFLED + " WHERE score < 400",
    "SELECT /*+ MERGE(a) */ plan, sum(amount) FROM " + _SHUFFLED + " WHERE day >= DATE '2022-01-01' GROUP BY plan",
    "SELECT area, age, avg(score) FROM " + _SHUFFLED + " JOIN {places} USING (place_id) GROUP BY area, age",
    "CREATE TABLE {copy} USING parquet AS SELECT * FROM {accounts}",
)

#: So few iterations that all are used, as the model assumes.
FITS: dict[str, dict[str, int]] = {
    "linear_regression": {},
    "logistic_regression": {"max_iter": 5},
    "kmeans": {"k": 10, "max_iter": 6},
    "random_forest": {"trees": 10, "max_depth": 6},
    "naive_bayes": {},
    "decision_tree": {"max_depth": 8},
    "gradient_boosting": {"trees": 5, "max_depth": 3},
}
#: Rows and features, rising.
TRAINING_SETS = ((30_000, 10), (150_000, 20), (500_000, 30))


def training_columns(features: int) -> list[str]:
    """The label depends on two of the features, and on chance."""
    values = [f"pmod(xxhash64(id, {n}), 10000) / 10000" for n in range(features + 1)]
    label = f"int({values[0]} + {values[1]} + {values[features]} > 1.5) AS label"
    return [*(f"{value} AS x{n}" for n, value in enumerate(values[:features])), label]
