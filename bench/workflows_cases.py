"""The three workflows of bench/workflows.py. For each, one function writes its tables and one adds its tasks."""

from pathlib import Path
from typing import Any

import dagcast
import numpy
import pandas
import tpch
from pyspark.sql import functions
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.preprocessing import StandardScaler

Frame = Any


def columns(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


def training_data(folder: Path, scale: float) -> None:
    random = numpy.random.default_rng(1)
    features = random.normal(size=(round(250_000 * scale), 30))
    label = features[:, :5].sum(axis=1) + random.normal(size=len(features)) > 0
    table = pandas.DataFrame(features, columns=columns("x", 30))
    table.assign(id=table.index, label=label.astype("int64")).to_parquet(folder / "training.parquet")


def figure_1(flow: dagcast.Workflow) -> None:
    """Fig. 1 of the paper, with Spark as P1 and scikit-learn as P2. As there, every operator's result is held."""

    def select(task: str, expressions: list[str], rest: str) -> None:
        flow.sql(task, f"SELECT {', '.join(expressions)} FROM {rest}", cache=True)

    def beside_keys(table: Frame, values: Any, prefix: str) -> Frame:
        made = pandas.DataFrame(values, columns=columns(prefix, values.shape[1]))
        return made.assign(id=table["id"].to_numpy(copy=True), label=table["label"].to_numpy(copy=True))

    def scale(table: Frame) -> Frame:
        return beside_keys(table, StandardScaler().fit_transform(table[columns("x", 22)]), "z")

    def reduce(table: Frame) -> Frame:
        return beside_keys(table, PCA(14, random_state=0).fit_transform(table[columns("z", 22)]), "p")

    def cluster(table: Frame) -> Frame:
        means = KMeans(7, n_init=1, max_iter=10, random_state=0)
        distances = means.fit_transform(table[columns("p", 14)])
        return beside_keys(table, distances, "d").assign(cluster=means.labels_.astype("int64"))

    def classify(table: Frame) -> float:
        features = table[columns("d", 7)]
        return float(LogisticRegression().fit(features, table["label"]).score(features, table["label"]))

    select("A", ["*"], "training")
    select("B", ["id", "label", *columns("x", 18)], "A WHERE abs(x0) < 3")
    flow.pandas(scale, id="C", inputs=["A"])
    select("D", ["id", *(f"x{index} * x{index + 7} AS m{index}" for index in range(11))], "B")
    flow.pandas(reduce, id="E", inputs=["C"])
    select("F", ["id", *(f"tanh(m{index} + m{index + 4}) AS t{index}" for index in range(7))], "D")
    flow.pandas(cluster, id="G", inputs=["E"])
    select("H", ["cluster", *(f"avg({name})" for name in columns("t", 7))], "F JOIN G USING (id) GROUP BY cluster")
    flow.pandas(classify, id="I", inputs=["G"])
    select("J", ["id", "label", *(f"{name} * {name} AS {name}" for name in columns("p", 12))], "E")
    select(
        "K", ["id", "label", *(f"sqrt(p{index} + p{index + 4} + p{index + 8}) AS r{index}" for index in range(4))], "J"
    )
    select("L", ["label", *(f"avg({name})" for name in columns("r", 4))], "K GROUP BY label")


def tpch_data(folder: Path, scale: float) -> None:
    tpch.generate(folder, 0.05 * scale, "customer", "lineitem", "orders", "part")


def marts(flow: dagcast.Workflow) -> None:
    """A joined fact table, four marts on it, and for each a model whose predictions Spark sums up."""
    flow.sql(
        "sales",
        """SELECT l_orderkey, l_partkey, o_custkey, double(l_quantity) AS quantity, double(l_discount) AS discount,
                  double(l_extendedprice) AS price, double(o_totalprice) AS total, p_size, double(c_acctbal) AS balance,
                  datediff(l_shipdate, o_orderdate) AS wait, datediff(l_commitdate, o_orderdate) AS promise,
                  int(l_receiptdate > l_commitdate) AS late
           FROM lineitem JOIN orders ON l_orderkey = o_orderkey JOIN part ON l_partkey = p_partkey
                JOIN customer ON o_custkey = c_custkey""",
    )
    flow.sql("shipments", "SELECT quantity, discount, price, p_size, wait, promise, late FROM sales")
    flow.sql("prices", "SELECT quantity, discount, p_size, balance, total, price FROM sales")
    flow.sql(
        "baskets",
        """SELECT count(*) AS lines, sum(quantity) AS quantity, avg(discount) AS discount, max(wait) AS wait,
                  max(late) AS late FROM sales GROUP BY l_orderkey""",
    )
    flow.sql(
        "buyers",
        """SELECT count(*) AS lines, sum(price) / 1e5 AS spent, avg(wait) AS wait, max(balance) / 1e3 AS balance
           FROM sales GROUP BY o_custkey""",
    )
    flow.fit("lateness", "logistic_regression", "shipments", label="late", platform="python")
    flow.fit("pricing", "linear_regression", "prices", label="price", platform="python")
    flow.fit("risk", "decision_tree", "baskets", label="late", params={"max_depth": 6}, platform="python")
    flow.fit("segments", "kmeans", "buyers", params={"k": 5}, platform="python")
    for model, mart, summary in (
        ("lateness", "shipments", "avg(int(prediction = late))"),
        ("pricing", "prices", "avg(abs(prediction - price))"),
        ("risk", "baskets", "avg(int(prediction = late))"),
        ("segments", "buyers", "avg(prediction)"),
    ):
        flow.predict(f"{mart}_scored", model, mart, platform="python")
        flow.sql(f"{model}_report", f"SELECT {summary} FROM {mart}_scored")


def articles_data(folder: Path, scale: float) -> None:
    """Articles of 150 words by Zipf's law, of which a fifth come from a vocabulary of the article's own section."""
    random = numpy.random.default_rng(2)
    count, sections, vocabulary = round(12_000 * scale), 8, 20_000
    words = numpy.array(["".join(letters) for letters in random.choice(list("abcdefghijklmnop"), (vocabulary, 7))])
    section = random.integers(sections, size=count)
    ranks = random.zipf(1.2, (count, 150)) + (random.random((count, 150)) < 0.2) * (1 + section[:, None]) * 2000
    texts = [" ".join(row).capitalize() + "." for row in words[ranks % vocabulary]]
    table = pandas.DataFrame(
        {"id": range(count), "section": section, "draft": random.random(count) < 0.1, "body": texts}
    )
    table.to_parquet(folder / "articles.parquet")


def text(flow: dagcast.Workflow) -> None:
    """Filter and tokenise on Spark; TF-IDF, clusters and a classifier on scikit-learn; reports on Spark."""
    flow.sql("published", "SELECT id, section, body FROM articles WHERE NOT draft")

    @flow.spark
    def tokens(published: Frame) -> Frame:
        words = functions.split(functions.lower(functions.translate("body", ".", "")), " ")
        return published.select("id", "section", words.alias("words"))

    flow.sql("frequent", "SELECT word, count(*) AS n FROM tokens LATERAL VIEW explode(words) AS word GROUP BY word")
    flow.sql("lengths", "SELECT id, length(body) AS letters FROM published", cache=True)

    @flow.pandas
    def tfidf(tokens: Frame, frequent: Frame) -> tuple[Frame, Any]:
        vectorizer = TfidfVectorizer(analyzer=list, vocabulary=sorted(frequent["word"][frequent["n"] >= 5]))
        return tokens[["id", "section"]].copy(), vectorizer.fit_transform(tokens["words"])

    @flow.pandas
    def clusters(tfidf: tuple[Frame, Any]) -> Frame:
        keys, matrix = tfidf
        return keys.assign(cluster=KMeans(8, n_init=1, max_iter=10, random_state=0).fit_predict(matrix))

    @flow.pandas
    def classes(tfidf: tuple[Frame, Any]) -> Frame:
        keys, matrix = tfidf
        return keys.assign(guess=MultinomialNB().fit(matrix[::2], keys["section"][::2]).predict(matrix))

    flow.sql("topics", "SELECT cluster, count(*), avg(letters) FROM clusters JOIN lengths USING (id) GROUP BY cluster")
    flow.sql("accuracy", "SELECT avg(int(guess = section)) FROM classes WHERE id % 2 = 1")


CASES = {"figure-1": (training_data, figure_1), "marts": (tpch_data, marts), "text": (articles_data, text)}
