"""Each ML step on both libraries, against data whose truth is known."""

import numpy
import pandas
import pytest

import dagcast

CENTRES = {"north": (0, 8), "south": (0, -8), "west": (-8, 0)}
FEATURES = ["x", "y.1"]


def blobs():
    noise = numpy.random.default_rng(0).normal(size=(90, 2))
    sides = numpy.resize(list(CENTRES), 90)
    data = pandas.DataFrame(numpy.array([CENTRES[side] for side in sides]) + noise, columns=FEATURES)
    return data.assign(side=sides.tolist(), height=3 * data["y.1"] + 1, probability=0)


def predictions(flow, method, fit_on, predict_on):
    flow.pandas(blobs)
    flow.fit("model", data="blobs", features=FEATURES, platform=fit_on, **method)
    flow.predict("scored", "model", "blobs", platform=predict_on)
    flow.pandas(lambda scored: scored, id="result")
    with flow.run(outputs=["model", "result"]) as run:
        assert run["model"].platform == run.tasks["model"].platform
        assert fit_on in ("auto", run["model"].platform)
        assert list(run["result"].columns) == [*blobs().columns, "prediction"]
        return run["result"], run


@pytest.fixture
def needs(spark, spark_kind):
    def check(platform):
        if platform == "spark" and spark_kind == "connect" and spark.version.startswith("3."):
            with pytest.raises(ValueError, match="needs Spark 4"):
                dagcast.Workflow("old", spark).fit("model", "kmeans", "data", platform="spark")
            pytest.skip("Spark 3 has no MLlib through Connect, and the client says so")

    return check


SMALL = {"trees": 3, "max_depth": 3}


@pytest.mark.parametrize("platform", ["python", "spark"])
@pytest.mark.parametrize(
    "method",
    [
        {"algorithm": "logistic_regression", "label": "side", "params": {"max_iter": 20}},
        {"algorithm": "naive_bayes", "label": "side"},
        {"algorithm": "decision_tree", "label": "side", "params": {"max_depth": 3}},
        {"algorithm": "gradient_boosting", "label": "side", "params": {"trees": 2, "max_depth": 2}},
        {"algorithm": "random_forest", "label": "height", "regression": True, "params": SMALL},
        {"algorithm": "linear_regression", "label": "height"},
        {"algorithm": "kmeans", "params": {"k": 3, "max_iter": 5}},
    ],
    ids=lambda method: method["algorithm"],
)
def test_an_algorithm_finds_the_truth_on_both_platforms(spark, client, name, needs, method, platform):
    needs(platform)
    result, _ = predictions(dagcast.Workflow(name, spark, client=client), method, platform, platform)
    if method.get("label") == "side":
        assert (result.prediction == result.side).mean() > 0.95
    elif method.get("label") == "height":
        assert (result.prediction - result.height).var() < 0.1 * result.height.var()
    else:
        assert result.prediction.dtype == "int64"
        assert result.groupby("side").prediction.nunique().max() == 1 and result.prediction.nunique() == 3


@pytest.mark.parametrize(("fit_on", "predict_on"), [("python", "spark"), ("spark", "python"), ("spark", "auto")])
def test_a_model_predicts_on_the_other_platform(spark, client, name, needs, fit_on, predict_on):
    needs(fit_on)
    method = {"algorithm": "naive_bayes", "label": "side"}
    result, run = predictions(dagcast.Workflow(name, spark, client=client), method, fit_on, predict_on)
    assert list(result.prediction) == list(result.side)
    assert run.tasks["scored"].platform == predict_on.replace("auto", "spark")


@pytest.mark.parametrize("faster", ["python", "spark"])
def test_the_plan_chooses_the_library(spark, client, name, needs, faster):
    needs(faster)
    cost = {"seconds_by_platform": {"python": 100, "spark": 100, faster: 1}}
    method = {"algorithm": "linear_regression", "label": "height", "cost": cost}
    _, run = predictions(dagcast.Workflow(name, spark, client=client), method, "auto", "auto")
    assert run.tasks["model"].platform == faster


def test_a_table_of_unknown_size_is_not_pulled_into_the_driver(spark, client, name, needs):
    needs("spark")
    spark.createDataFrame(blobs()).createTempView(name)
    flow = dagcast.Workflow(name, spark, client=client)
    flow.fit("model", "linear_regression", name, features=FEATURES, label="height")
    run = flow.run()
    spark.catalog.dropTempView(name)
    assert (run.plan.untimed, run["model"].platform) == (["model"], "spark")
    assert list(run["model"].native.coefficients) == pytest.approx([0, 3], abs=1e-6)


def test_wrong_steps_are_refused_as_they_are_written():
    flow = dagcast.Workflow("wrong", None)
    flow.pandas(blobs)
    for message, arguments in {
        "did you mean `kmeans`": {"algorithm": "k_means"},
        "needs a `label`": {"algorithm": "naive_bayes"},
        "takes k, max_iter, seed": {"algorithm": "kmeans", "params": {"trees": 3}},
        "`platform` must be": {"algorithm": "kmeans", "platform": "gpu"},
    }.items():
        with pytest.raises(ValueError, match=message):
            flow.fit("model", data="blobs", **arguments)
    with pytest.raises(ValueError, match="added by `fit`"):
        flow.predict("scored", "blobs", "blobs")
