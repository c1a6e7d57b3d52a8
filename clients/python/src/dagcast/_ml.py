"""ML steps that run on scikit-learn or on MLlib, with the same parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ._client import Json
from ._cluster import is_connect
from ._frames import is_pandas, is_spark, to_pandas, to_spark
from ._graph import AUTO, PYTHON, SPARK, suggestion
from ._sql import identifier

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

# The libraries' own defaults differ, so every parameter is always set. These are the values that the planner assumes.
_DEFAULTS: dict[str, dict[str, int]] = {
    "logistic_regression": {"max_iter": 100},
    "linear_regression": {},
    "naive_bayes": {},
    "kmeans": {"k": 8, "max_iter": 20},
    "decision_tree": {"max_depth": 10},
    "random_forest": {"trees": 100, "max_depth": 10},
    "gradient_boosting": {"trees": 100, "max_depth": 3},
}
_TREES = ("decision_tree", "random_forest", "gradient_boosting")
_VECTOR, _LABEL, _PREDICTED = "dagcast_features", "dagcast_label", "dagcast_prediction"


@dataclass(frozen=True)
class ModelSpec:
    algorithm: str
    #: None means all columns but the label.
    features: tuple[str, ...] | None
    label: str | None
    classifies: bool
    params: dict[str, int]
    seed: int

    @classmethod
    def checked(
        cls,
        algorithm: str,
        features: tuple[str, ...] | None,
        label: str | None,
        regression: bool,
        params: Mapping[str, int] | None,
    ) -> ModelSpec:
        if algorithm not in _DEFAULTS:
            raise ValueError(f"`{algorithm}` is none of {', '.join(_DEFAULTS)}{suggestion(algorithm, _DEFAULTS)}")
        values = {**_DEFAULTS[algorithm], "seed": 0}
        for name in (params or {}).keys() - values.keys():
            raise ValueError(f"`{algorithm}` takes {', '.join(values)}, and not `{name}`")
        if (label is None) != (algorithm == "kmeans"):
            raise ValueError(f"`{algorithm}` {'needs a' if label is None else 'takes no'} `label`")
        if regression and algorithm not in (*_TREES, "linear_regression"):
            raise ValueError(f"`{algorithm}` cannot do a regression")
        values |= params or {}
        seed = values.pop("seed")
        classifies = not regression and algorithm not in ("linear_regression", "kmeans")
        return cls(algorithm, features, label, classifies, values, seed)

    def definition(self) -> Json:
        count = {"features": len(self.features)} if self.features else {}
        return {"algorithm": self.algorithm, "params": self.params, **count}


@dataclass(frozen=True)
class Model:
    """The output of `Workflow.fit`."""

    #: `python` or `spark`.
    platform: str
    #: The fitted estimator of scikit-learn, or MLlib's model.
    native: Any
    features: tuple[str, ...]
    #: A classifier's labels. `native` was trained on their indexes in this list.
    classes: Sequence[Any] | None
    _spec: ModelSpec = field(repr=False)
    _spark: SparkSession | None = field(default=None, repr=False)

    def predict(self, data: Any, column: str = "prediction") -> Any:
        """`data` with the predictions in `column`: a DataFrame of Spark or of pandas, as it came."""
        _check_columns(data, self.features)
        if self._spark is not None:
            predicted = self._predict_with_mllib(to_spark(self._spark, data), column)
            return predicted if is_spark(data) else to_pandas(predicted)
        if is_spark(data):
            return self._predict_on_executors(data, column)

        import numpy

        numbers = self.native.predict(_matrix(data, self.features)) if len(data) else numpy.empty(0, int)
        if self.classes is None:
            return data.assign(**{column: numbers.astype(self._number_type)})
        return data.assign(**{column: numpy.asarray(self.classes)[numbers]})

    @property
    def _number_type(self) -> str:
        return "int64" if self._spec.algorithm == "kmeans" else "float64"

    def _predict_with_mllib(self, data: DataFrame, column: str) -> DataFrame:
        # The data's own names may clash with the columns that MLlib adds, or have dots that it cannot quote.
        aliases = {name: f"dagcast_column_{index}" for index, name in enumerate(data.columns)}
        assembled = _assembled(data.toDF(*aliases.values()), [aliases[name] for name in self.features])
        predicted = self.native.transform(assembled).select(*aliases.values(), _PREDICTED)
        return self._decoded(predicted.toDF(*aliases, _PREDICTED), column, data.columns)

    def _predict_on_executors(self, data: DataFrame, column: str) -> DataFrame:
        from pyspark.sql.pandas.functions import pandas_udf

        estimator = self.native

        # This function must not refer to dagcast, which may not be installed on the executors.
        def predict(*columns):  # type: ignore[no-untyped-def]
            import pandas

            matrix = pandas.concat(columns, axis=1).to_numpy("float64")
            if pandas.isna(matrix).any():
                raise ValueError("a feature has missing values")
            return pandas.Series(estimator.predict(matrix), dtype="float64")

        udf = pandas_udf(predict, "double")  # type: ignore[call-overload]
        return self._decoded(data.withColumn(_PREDICTED, udf(*_doubles(self.features))), column, data.columns)

    def _decoded(self, predicted: DataFrame, column: str, columns: list[str]) -> DataFrame:
        from pyspark.sql import functions

        number = functions.col(_PREDICTED)
        if self.classes is None:
            value = number.cast("bigint" if self._number_type == "int64" else "double")
        else:
            value = functions.element_at(functions.array(*map(functions.lit, self.classes)), number.cast("int") + 1)
            value = value.cast("bigint") if type(self.classes[0]) is int else value
        return predicted.select(*(_column(name) for name in columns if name != column), value.alias(column))


def possible_platform(wanted: str, spark: SparkSession) -> str:
    """Narrows `wanted` to the platforms whose ML library is available."""
    if is_connect(spark) and spark.version.startswith("3."):
        if wanted == SPARK:
            raise ValueError("MLlib needs Spark 4 to work through Connect; fit this model on `python`")
        return PYTHON
    return SPARK if wanted == AUTO and not find_spec("sklearn") else wanted


def fit(spec: ModelSpec, spark: SparkSession, data: Any) -> Model:
    """Trains with MLlib on a Spark DataFrame, and with scikit-learn on a pandas one."""
    _check_columns(data, [*(spec.features or ()), *filter(None, [spec.label])])
    features = spec.features or tuple(name for name in data.columns if name != spec.label)
    spec = replace(spec, features=features)
    if is_spark(data):
        native, classes = _fit_with_mllib(spec, data, features)
        return Model(SPARK, native, features, classes, spec, spark)

    import pandas

    labels, classes = None if spec.label is None else data[spec.label], None
    if spec.classifies:
        labels, found = pandas.factorize(labels, sort=True)
        classes = found.tolist()
        if (labels < 0).any():
            raise ValueError(f"the label `{spec.label}` has missing values")
    native = _scikit_learn(spec).fit(_matrix(data, features), labels)
    return Model(PYTHON, native, features, classes, spec)


def _fit_with_mllib(spec: ModelSpec, data: DataFrame, features: Sequence[str]) -> tuple[Any, list[Any] | None]:
    from pyspark.sql import functions

    columns, classes = [functions.col(_VECTOR)], None
    if spec.label is not None:
        label = _column(spec.label)
        if spec.classifies:
            found = [row[0] for row in data.select(label).distinct().collect()]
            if None in found:
                raise ValueError(f"the label `{spec.label}` has missing values")
            classes = sorted(found)
            known = functions.array(*map(functions.lit, classes))
            label = functions.call_function("array_position", known, label) - 1
        columns.append(label.cast("double").alias(_LABEL))
    return _mllib(spec, len(classes or ())).fit(_assembled(data, features).select(*columns)), classes


def _scikit_learn(spec: ModelSpec) -> Any:
    from sklearn import cluster, ensemble, linear_model, naive_bayes, pipeline, preprocessing, tree

    params, classifies = spec.params, spec.classifies
    trees = {"max_depth": params.get("max_depth"), "random_state": spec.seed}
    match spec.algorithm:
        case "logistic_regression":
            # As in MLlib: standardised features, and no penalty.
            regression = linear_model.LogisticRegression(C=1e12, max_iter=params["max_iter"])
            return pipeline.make_pipeline(preprocessing.StandardScaler(), regression)
        case "linear_regression":
            return linear_model.LinearRegression()
        case "naive_bayes":
            return naive_bayes.GaussianNB()
        case "kmeans":
            return cluster.KMeans(params["k"], max_iter=params["max_iter"], n_init=1, random_state=spec.seed)
        case "decision_tree":
            return (tree.DecisionTreeClassifier if classifies else tree.DecisionTreeRegressor)(**trees)
        case "random_forest":
            forest = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
            return forest(params["trees"], max_features="sqrt" if classifies else 1 / 3, n_jobs=-1, **trees)
        case _:
            boosting = ensemble.GradientBoostingClassifier if classifies else ensemble.GradientBoostingRegressor
            return boosting(n_estimators=params["trees"], **trees)


def _mllib(spec: ModelSpec, classes: int) -> Any:
    from pyspark.ml import classification, clustering, regression

    params, classifies = spec.params, spec.classifies
    columns: Json = {"featuresCol": _VECTOR, "predictionCol": _PREDICTED}
    if spec.algorithm == "kmeans":
        return clustering.KMeans(k=params["k"], maxIter=params["max_iter"], seed=spec.seed, **columns)
    columns["labelCol"] = _LABEL
    trees: Json = {"maxDepth": params.get("max_depth"), "seed": spec.seed, **columns}
    match spec.algorithm:
        case "logistic_regression":
            return classification.LogisticRegression(maxIter=params["max_iter"], **columns)
        case "linear_regression":
            return regression.LinearRegression(**columns)
        case "naive_bayes":
            return classification.NaiveBayes(modelType="gaussian", **columns)
        case "decision_tree":
            return (classification.DecisionTreeClassifier if classifies else regression.DecisionTreeRegressor)(**trees)
        case "random_forest":
            forest = classification.RandomForestClassifier if classifies else regression.RandomForestRegressor
            return forest(numTrees=params["trees"], **trees)
        case _:
            boosting: Any = classification.GBTClassifier if classifies else regression.GBTRegressor
            estimator = boosting(maxIter=params["trees"], **trees)
            # MLlib boosts for two classes only.
            return classification.OneVsRest(classifier=estimator, **columns) if classes > 2 else estimator


def _check_columns(data: Any, names: Sequence[str]) -> None:
    if not is_spark(data) and not is_pandas(data):
        raise TypeError(f"an ML task reads a DataFrame, not a {type(data).__name__}")
    columns = list(map(str, data.columns))
    for name in names:
        if name not in columns:
            raise ValueError(f"the data has no column `{name}`{suggestion(name, columns)}")


def _matrix(data: Any, features: Sequence[str]) -> Any:
    table = data[list(features)].astype("float64")
    # Some of scikit-learn's estimators would accept them, and none of MLlib's.
    for name in table.columns[table.isna().any()]:
        raise ValueError(f"the feature `{name}` has missing values")
    return table.to_numpy()


def _assembled(data: DataFrame, features: Sequence[str]) -> DataFrame:
    from pyspark.ml.feature import VectorAssembler

    names = [f"dagcast_{index}" for index in range(len(features))]
    numbers = data.withColumns(dict(zip(names, _doubles(features), strict=True)))
    return VectorAssembler(inputCols=names, outputCol=_VECTOR).transform(numbers)


def _doubles(names: Sequence[str]) -> list[Any]:
    return [_column(name).cast("double") for name in names]


def _column(name: str) -> Any:
    from pyspark.sql import functions

    return functions.col(identifier(name))
