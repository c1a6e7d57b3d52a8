"""Builds a workflow's request from its graph, and fetches its plan."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from ._client import Client, Json, Refused, Unavailable, segment
from ._cluster import _python_memory_bytes, executors_during, planned_cluster
from ._engines import Engines
from ._graph import AUTO, DUCKDB, EVERYTHING, SPARK, Graph, Task, suggestion
from ._observe import unobserved
from ._plan import Plan
from ._sql import plain_name, quoted
from ._tables import declared
from ._writes import write_mode

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_PREVIEW_SECONDS = 900.0
_POLL_SECONDS = 0.05
_EXECUTORS_TOLERANCE = 0.15
#: A platform switch stays within one process, and costs about one small Spark job.
_SWITCH_SECONDS = 0.1
#: A conversion that seems slower than this was small, so its time counts as the fixed cost of a switch.
_MIN_TRANSFER_BYTES_PER_S = 20e6
#: How far back a run with spills is looked for.
_RECENT_RUNS = 5


class PlanOptions(TypedDict, total=False):
    """`outputs` are the tasks whose results are kept; by default, those that none reads."""

    outputs: Sequence[str]
    #: What this process may use, and DuckDB half of that. By default, the memory of the machine or its container.
    python_memory_bytes: int
    # The rest is the request's `scheduling`.
    scheduler: Literal["search", "kahn", "platform_first", "heft", "cpop", "pets"]
    objective: Literal["balanced", "switches", "memory"]
    max_switches: int
    memory_limit_bytes: int | str
    effort: Literal["low", "normal", "high"]
    resources: int | Sequence[Json]


class Planner:
    def __init__(
        self, name: str, graph: Graph, spark: SparkSession, cluster: str, client: Client, options: PlanOptions
    ) -> None:
        if not graph.tasks:
            raise ValueError(f"the workflow `{name}` has no tasks")
        self.name, self.graph, self.spark, self.client = name, graph, spark, client
        self._cluster, self._options = cluster, options
        readers = graph.readers()
        sinks = [task for task in graph.tasks if not readers[task]]
        self.kept = set(graph.require(options.get("outputs", sinks), "`outputs`"))
        self.engines = Engines(spark, graph, options.get("python_memory_bytes") or _python_memory_bytes())
        #: Why tasks that may use DuckDB cannot.
        self.staying = self.engines.reasons_to_stay(client.warn) if client.available else {}
        self.lazy = graph.lazy(self.kept, self.staying)
        #: The remaining time to wait for the service. Time spent in Spark does not count.
        self.patience_seconds = client.patience_seconds
        self._planned_executors: int | None = None

    def preview(self) -> Plan:
        check_options(self._options, PlanOptions)
        self.patience_seconds = max(self.patience_seconds, _PREVIEW_SECONDS)
        return self._plan("/v1/workflows?dry_run=true")

    def store(self) -> Plan | None:
        """Stores the workflow and returns its plan. On failure, it warns and returns None."""
        if not self.client.available:
            return None
        try:
            return self._plan("/v1/workflows")
        except Refused as refusal:
            self.client.warn(f"`{self.name}` runs in its written order, as it could not be planned: {refusal}")
        except Exception as error:
            self.client.mark_down(str(error))
        return None

    @unobserved()
    def had_planned_executors(self, began: float, ended: float) -> bool:
        """Whether the session had about the executors that the plan assumes, between two values of `time.time()`."""
        with contextlib.suppress(Exception):  # If Spark has died, the next task says so.
            if (executors := executors_during(self.spark, began, ended)) is not None:
                had, planned = executors.get("spark.executor.instances"), self._planned_executors
                return not had or not planned or math.isclose(int(had), planned, rel_tol=_EXECUTORS_TOLERANCE)
        return False

    def check_names(self) -> None:
        """Finds a misspelt parameter, and an id that is taken, before any task has run."""
        catalog, tasks = self.spark.catalog, self.graph.tasks.values()
        written = {task.target.lower() for task in tasks if task.target}
        # A task with `after` is skipped, since an earlier task may create its table as a side effect.
        for task in (task for task in tasks if not task.after):
            for name in set(task.inputs) - set(task.parents):
                if name.isidentifier() and name.lower() not in written and not catalog.tableExists(name):
                    nearest = suggestion(name, self.graph.tasks.keys() - {task.id})
                    raise ValueError(
                        f"`{task.id}` reads `{name}`, which is neither an earlier task nor a table{nearest}"
                    )
        for name in {parent for task in tasks if "sql" in task.definition for parent in task.parents}:
            if catalog.tableExists(name) and catalog.getTable(name).isTemporary:
                raise ValueError(f"SQL cannot read the task `{name}`, as the session has a temporary view of that name")

    @unobserved()
    def _plan(self, path: str) -> Plan:
        try:
            request = self._request()
            self._keep_predictions_with_mllib(request)
            answer = self._post(path, request)
            while answer.get("status") in ("queued", "running"):
                time.sleep(_POLL_SECONDS)
                self.patience_seconds -= _POLL_SECONDS
                answer = self._call("GET", f"/v1/workflows/{segment(answer['id'])}")
            if answer.get("status") == "failed":
                raise Refused({"code": "failed", **answer["error"]})
            return Plan(answer, self.graph)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            raise Unavailable(f"its answer is not a valid plan for `{self.name}`: {error!r}") from error

    def _call(self, method: str, path: str, body: Json | None = None) -> Json:
        began = time.monotonic()
        try:
            return self.client.request(method, path, body, timeout_seconds=self.patience_seconds)
        finally:
            self.patience_seconds -= time.monotonic() - began

    def _post(self, path: str, request: Json) -> Json:
        """Posts the request, leaving out each statement or table that the planner rejects."""
        while True:
            try:
                return self._call("POST", path, request)
            except Refused as refusal:
                if not (part := _leave_out(request, str(refusal.problem.get("pointer")))):
                    raise
                self.client.warn(f"`{part}` is estimated only from its earlier runs: {refusal}")

    def _keep_predictions_with_mllib(self, request: Json) -> None:
        """A model of scikit-learn predicts anywhere, but one of MLlib only on Spark."""
        tasks = self.graph.tasks
        free = [it for it in request["tasks"] if it["platform"] == AUTO and "phase" in it.get("ml", ())]
        platforms = {task.id: task.platform for task in tasks.values()}
        if any(platforms[tasks[it["id"]].inputs[0]] == AUTO for it in free):
            # Platforms are chosen before the order is, so the quickest scheduler will do.
            scheduling = request["scheduling"]
            request["scheduling"] = {key: scheduling[key] for key in scheduling.keys() & {"bandwidth_bytes_per_s"}}
            request["scheduling"]["scheduler"] = "kahn"
            steps = self._post("/v1/workflows?dry_run=true", request)["plan"]["steps"]
            platforms = {step["task"]: step["platform"] for step in steps}
            request["scheduling"] = scheduling
        for body in free:
            if platforms[tasks[body["id"]].inputs[0]] == SPARK:
                body["platform"] = SPARK

    def _request(self) -> Json:
        runs = self._recent_runs()
        last_run = next(runs, [])
        switch_seconds, bandwidth = _transfer_costs(last_run)
        self.staying |= self.engines.too_large_before(last_run)
        self.lazy = self.graph.lazy(self.kept, self.staying)
        options: Json = dict(self._options)
        options.pop("outputs", None)
        memory = {key: options.pop(key) for key in options.keys() & {"python_memory_bytes"}}
        scheduling = {key: options[key] for key in PlanOptions.__annotations__ if key in options}
        if bandwidth:
            scheduling["bandwidth_bytes_per_s"] = bandwidth
        if "memory_limit_bytes" in scheduling and (rate := _spill_rate(itertools.chain([last_run], runs))):
            scheduling["spill_bytes_per_s"] = rate
        tasks = self.graph.tasks.values()
        parameters = {name: value for task in tasks for name, value in task.definition.get("parameters", {}).items()}
        database = self.spark.catalog.currentDatabase()
        cluster = planned_cluster(self.spark, self._cluster, self.client)
        self._planned_executors = cluster.get("nodes")
        return {
            "name": self.name,
            "database": database,
            "cluster": {**cluster, **memory, "switch_seconds": switch_seconds},
            "tables": self._tables_without_statistics(database),
            "parameters": {name: _plain(value) for name, value in parameters.items()},
            "tasks": [self._body(task) for task in tasks],
            "scheduling": scheduling,
        }

    def _body(self, task: Task) -> Json:
        body: Json = {"id": task.id, "platform": task.platform, "depends_on": task.parents, "after": task.after}
        body |= {key: value for key, value in task.definition.items() if key != "parameters"}
        body |= {
            key: value for key, value in task.options.items() if key not in ("after", "cache", "format", "partition_by")
        }
        if "writes" in body:
            body["write_mode"] = write_mode(self.spark, task.options)
        if task.target == EVERYTHING:
            del body["sql"]
        elif "sql" not in body:
            body["reads"] = task.tables
        if task.id in self.lazy:
            body["view"] = True
        if task.id in self.staying:
            body["ruled_out"] = {DUCKDB: self.staying[task.id]}
        return body

    def _tables_without_statistics(self, database: str) -> Json:
        """Declares each table that has no stored statistics, from Spark's catalog."""
        tables = {}
        for name in dict.fromkeys(plain_name(name) for task in self.graph.tasks.values() for name in task.tables):
            meanings = [name.split(".", 1)[1], name] if name.count(".") == 2 else [name]
            if not any(map(self._is_stored, meanings if "." in name else [f"{database}.{name}", name])):
                # The table may not exist until a task writes it.
                with contextlib.suppress(Exception):
                    if self.spark.catalog.tableExists(quoted(name)):
                        tables[name] = declared(self.spark.table(quoted(name)))
        return tables

    def _is_stored(self, table: str) -> bool:
        try:
            return bool(self._call("GET", f"/v1/tables/{segment(table)}"))
        except Refused:
            return False

    def _recent_runs(self) -> Iterator[list[Json]]:
        """The tasks of the last runs that succeeded, newest first. Each is fetched when it is asked for."""
        path = f"/v1/runs?workflow_name={segment(self.name)}&status=succeeded&limit={_RECENT_RUNS}"
        for run in self._call("GET", path)["items"]:
            yield list(self._call("GET", f"/v1/runs/{segment(run['id'])}")["tasks"])


def _transfer_costs(tasks: Sequence[Json]) -> tuple[float, float | None]:
    """The fixed cost of a platform switch and the transfer rate, fitted to the last run's conversions.

    Tasks' times leave conversions out, because they depend on the platforms that a plan chooses.
    """
    moves = [task["details"] for task in tasks if "move_seconds" in task.get("details", ())]
    seconds, size_bytes = (sum(move[key] for move in moves) for key in ("move_seconds", "moved_bytes"))
    if not seconds:
        return _SWITCH_SECONDS, None
    rate = max(size_bytes / seconds, _MIN_TRANSFER_BYTES_PER_S)
    switches = sum(one["platform"] != other["platform"] for one, other in itertools.pairwise(tasks))
    return max(seconds - size_bytes / rate, 0) / max(switches, 1), rate


def _spill_rate(runs: Iterable[Sequence[Json]]) -> float | None:
    """That of the newest run with spills. The page cache takes them many times faster than a disk would."""
    for tasks in runs:
        spills = [task["details"] for task in tasks if "spilled_bytes" in task.get("details", ())]
        if seconds := sum(spill["spill_seconds"] for spill in spills):
            return float(sum(spill["spilled_bytes"] for spill in spills) / seconds)
    return None


def check_options(options: Any, kind: type) -> None:
    for option in options.keys() - kind.__annotations__.keys():
        raise TypeError(f"there is no option `{option}`{suggestion(option, kind.__annotations__)}")


def _leave_out(request: Json, pointer: str) -> str | None:
    """Removes the rejected part from the request and returns its name, or None if the part is required."""
    if found := re.match(r"/tasks/(\d+)/(sql|reads)", pointer):
        task = request["tasks"][int(found[1])]
        if found[2] == "sql":
            task["platform"] = SPARK
        return task["id"] if task.pop(found[2], None) is not None else None
    if (found := re.match(r"/tables/([^/]+)", pointer)) and request["tables"].pop(found[1], None):
        return found[1]
    return None


def _plain(value: Any) -> Any:
    return value if value is None or isinstance(value, (bool, int, float)) else str(value)
