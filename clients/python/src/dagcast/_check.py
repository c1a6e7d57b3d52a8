"""A DataFrame's estimate and findings, before it runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ._client import Client, Json, default_client
from ._cluster import planned_cluster
from ._explain import plan_text
from ._observe import unobserved
from ._text import duration, finding_line, size

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class Estimate:
    """Four runs in five are expected to take between `seconds_low` and `seconds_high`.

    If the service gave no estimate, the verdict is `unknown` and the figures are None.
    """

    #: `fits`, `slow`, `at_risk`, `fails` or `unknown`.
    verdict: str = "unknown"
    findings: list[Json] = field(default_factory=list)
    rows: int | None = None
    output_bytes: int | None = None
    seconds: float | None = None
    seconds_low: float | None = None
    seconds_high: float | None = None
    #: The whole answer of `POST /v1/estimates/sql`, with the tree of operators.
    answer: Json = field(default_factory=dict)

    def __repr__(self) -> str:
        if self.rows is None:
            return f"{self.verdict}: no estimate"
        time = f"{duration(self.seconds)} ({duration(self.seconds_low)} to {duration(self.seconds_high)})"
        summary = f"{self.verdict}: {self.rows:,} rows, {size(self.output_bytes)}, {time}"
        return "\n".join([summary, *map(finding_line, self.findings)])


def check(
    frame: DataFrame,
    *,
    collect: Literal["rows", "pandas"] | None = None,
    writes: str | None = None,
    cluster: str = "default",
    client: Client | None = None,
) -> Estimate:
    """Estimates a DataFrame on its session's executors and settings, with what `cluster` has learned. It runs no job.

    `collect` says that the result will go to the driver, by `collect()` or `toPandas()`; `writes` names the table that
    it will be written to. A failure is a warning and the verdict `unknown`, never an exception.
    """
    if collect not in (None, "rows", "pandas"):
        raise ValueError(f"`collect` is 'rows' or 'pandas', not {collect!r}")
    client = client or default_client()
    if not client.available:
        return Estimate()
    try:
        with unobserved():
            request = {
                "spark_plan": plan_text(frame),
                "cluster": planned_cluster(frame.sparkSession, cluster, client),
                **({"collect": collect} if collect else {}),
                **({"writes": writes} if writes else {}),
            }
        answer = client.attempt("POST", "/v1/estimates/sql", request)
        return Estimate() if answer is None else _estimate(answer)
    except Exception as error:
        client.warn(f"a DataFrame could not be checked: {type(error).__name__}")
        return Estimate()


def _estimate(answer: Json) -> Estimate:
    return Estimate(
        verdict=str(answer["verdict"]),
        findings=[dict(finding) for finding in answer["findings"]],
        rows=int(answer["rows"]),
        output_bytes=int(answer["output_bytes"]),
        seconds=float(answer["seconds"]),
        seconds_low=float(answer["seconds_low"]),
        seconds_high=float(answer["seconds_high"]),
        answer=answer,
    )
