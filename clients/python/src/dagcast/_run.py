"""Runs a workflow in its plan's order, reports to the service, and pauses or cancels on request."""

from __future__ import annotations

import concurrent.futures as futures
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ._client import Json, ServiceError, in_background, segment
from ._cluster import cores_during
from ._counters import counted
from ._frames import RUN_SETTINGS, is_pandas, is_spark, settings
from ._graph import DUCKDB, SPARK
from ._outputs import ResultOffSpark
from ._plan import Plan, Step
from ._planning import Planner, PlanOptions, check_options
from ._progress import Progress, shown
from ._reporter import Reporter
from ._task_runner import TaskRun, TaskRunner
from ._text import duration, finding_line, size, table
from ._warm_up import warm_up

_MAX_COLUMNS_REPORTED = 40
_MAX_ERROR_LENGTH = 500


class RunOptions(PlanOptions, total=False):
    #: The tasks before which the run pauses.
    breakpoints: Sequence[str]
    #: Called with the run and a task's id as the task ends, before its inputs are freed.
    on_finish: Callable[[Run, str], object]
    #: By default, on a terminal and in a notebook.
    progress: bool
    lost_after_seconds: float


class Cancelled(Exception):
    """The run was cancelled, between two tasks."""


class Run:
    """`run[task]` is a task's output while it is held. Kept outputs stay cached until `release`, or the `with` ends."""

    def __init__(self, planner: Planner, options: RunOptions) -> None:
        check_options(options, RunOptions)
        breakpoints = planner.graph.require(options.get("breakpoints", ()), "`breakpoints`")
        planner.check_names()
        self._planner, self._options = planner, options
        #: None if the service gave none. The tasks then run in the order in which they were added.
        self.plan: Plan | None = planner.store()
        #: `running`, `paused`, `succeeded`, `failed` or `cancelled`.
        self.status = "running"
        #: The task before which it is paused.
        self.waiting_before: str | None = None
        #: The finished tasks, in the order in which they finished.
        self.tasks: dict[str, TaskRun] = {}
        self._steps = (
            self.plan.steps
            if self.plan
            else [Step(it.id, SPARK if it.may_use_duckdb else it.platform) for it in planner.graph.tasks.values()]
        )
        client = planner.client
        self._runner = TaskRunner(planner, self._steps)
        self._reporter: Reporter | None = None
        if self.plan:
            warm_up(planner.spark, planner.graph, self._steps)
            workflow_id, lost_after = str(self.plan.answer.get("id")), options.get("lost_after_seconds", 60)
            self._reporter = Reporter(client, workflow_id, breakpoints, lost_after, planner.patience_seconds)
            for finding in self.plan.findings:
                if finding.get("severity") == "error":
                    client.warn(finding_line(finding))
        self._changed = threading.Condition()
        self._running: dict[str, None] = {}
        self._is_cancelled = False
        self._error: BaseException | None = None
        self._began, self._paused_seconds = time.monotonic(), 0.0
        self._stopped_at: float | None = None

    @property
    def id(self) -> str | None:
        """The run's id in the service, if it is reported."""
        return self._reporter.id if self._reporter else None

    @property
    def url(self) -> str | None:
        """The address of the run's page in the UI."""
        return f"{self._planner.client.url}/#/runs/{segment(self.id)}" if self.id else None

    @property
    def seconds(self) -> float:
        """The time since the first task began, without pauses."""
        return (self._stopped_at or time.monotonic()) - self._began - self._paused_seconds

    @property
    def outputs(self) -> Mapping[str, Any]:
        """All outputs that are held now."""
        return _LiveOutputs(self._runner)

    def __getitem__(self, task: str) -> Any:
        if task not in self._runner.outputs:
            raise KeyError(f"no output of `{task}` is held; to keep one, name it in `outputs`")
        return self.outputs[task]

    def wait(self, timeout_seconds: float | None = None) -> Run:
        """Waits until the run is paused or over. Raises what a task raised, `Cancelled`, or `TimeoutError`."""
        with self._changed:
            if not self._changed.wait_for(lambda: self.status != "running", timeout_seconds):
                raise TimeoutError(f"`{self._planner.name}` is still running")
        if self._error:
            raise self._error
        return self

    def pause(self) -> None:
        """Lets the running tasks end, and begins no other."""
        self._steer("paused")

    def resume(self) -> None:
        with self._changed:
            before = self.waiting_before
        self._steer("running")
        with self._changed:
            self._changed.wait_for(lambda: before is None or self.waiting_before != before, 10)

    def cancel(self) -> None:
        """Lets the running tasks end, and frees all outputs."""
        with self._changed:
            self._is_cancelled = True
            self._changed.wait_for(lambda: self.status != "paused")

    def release(self) -> None:
        """Frees the kept outputs. A run that is not over is cancelled first."""
        self.cancel()
        with self._changed:
            self._changed.wait_for(lambda: self.status not in ("running", "paused"))
        self._runner.free_all()

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        summary = f"{self._planner.name} {self.status}: {duration(self.seconds)}"
        if self.plan:
            untimed = f" without {len(self.plan.untimed)} untimed" if self.plan.untimed else ""
            summary += f", predicted {duration(self.plan.seconds)}{untimed}"
        rows = [("task", "platform", "predicted", "time", "moves", "rows", "output")]
        for it in list(self.tasks.values()):
            times = duration(it.predicted_seconds), duration(it.seconds), duration(it.move_seconds)
            rows.append(
                (it.task, it.platform, *times, "-" if it.rows is None else f"{it.rows:,}", size(it.output_bytes))
            )
        reasons = [f"`{it.task}` ran on Spark: {it.reason}" for it in list(self.tasks.values()) if it.reason]
        return "\n".join([summary, table(rows), *reasons])

    def _execute_in_background(self) -> None:
        in_background(self._execute)

    def _execute(self) -> None:
        with shown(self._progress, self._options.get("progress")):
            try:
                with settings(self._planner.spark, RUN_SETTINGS):
                    if len({step.resource for step in self._steps}) > 1:
                        self._run_in_parallel()
                    else:
                        for step in self._steps:
                            self._pause_if_asked(step.task)
                            self._run_step(step)
            except BaseException as error:
                self._error = error
                self._runner.free_all()
                self._send("ended")
                raise
            finally:
                self._stopped_at = time.monotonic()
                if self._reporter:
                    self._reporter.close()
                is_cancelled = isinstance(self._error, Cancelled)
                self._set_status("cancelled" if is_cancelled else "failed" if self._error else "succeeded")

    def _run_in_parallel(self) -> None:
        """Each resource is a thread, which takes its steps in the plan's order."""
        lanes: dict[str | None, deque[Step]] = {}
        for step in self._steps:
            lanes.setdefault(step.resource, deque()).append(step)
        tasks = self._planner.graph.tasks
        running: dict[futures.Future[None], Step] = {}

        def may_start(step: Step) -> bool:
            # Settings belong to the whole session, so a task that has its own runs alone.
            company = [step, *running.values()]
            clashes = len(company) > 1 and any(tasks[it.task].changes_settings for it in company)
            is_busy = any(other.resource == step.resource for other in running.values())
            return not clashes and not is_busy and all(parent in self.tasks for parent in tasks[step.task].predecessors)

        with futures.ThreadPoolExecutor(len(lanes), "dagcast") as threads:
            while running or any(lanes.values()):
                for lane in lanes.values():
                    if lane and may_start(lane[0]):
                        self._pause_if_asked(lane[0].task, busy=list(running))
                        running[threads.submit(self._run_step, lane[0])] = lane[0]
                        lane.popleft()
                for ended in futures.wait(running, return_when=futures.FIRST_COMPLETED).done:
                    del running[ended]
                    ended.result()

    def _pause_if_asked(self, task: str, busy: Sequence[futures.Future[None]] = ()) -> None:
        if reporter := self._reporter:
            reporter.announce(task)
            if reporter.status == "paused":
                for other in busy:
                    other.result()
                self._stopped_at = began = time.monotonic()
                self._set_status("paused", task)
                while reporter.status == "paused" and not self._is_cancelled:
                    reporter.await_change("paused")
                self._paused_seconds, self._stopped_at = self._paused_seconds + time.monotonic() - began, None
                self._planner.engines.forget_catalog()
                self._set_status("running")
        if self._is_cancelled or (reporter and reporter.status == "cancelled"):
            raise Cancelled(f"`{self._planner.name}` was cancelled before `{task}`")

    def _run_step(self, step: Step) -> None:
        self._running[step.task] = None
        self._send("started", task=step.task)
        try:
            started_at = time.time()
            with counted(self._planner.spark, is_one_query=False) as read_counters:
                record = self._runner.compute(step)
            counters = self._counters(read_counters, record, started_at)
            is_comparable = self._is_comparable(record, started_at)
            details = self._details(record)
            if on_finish := self._options.get("on_finish"):
                on_finish(self, step.task)
                self._planner.engines.forget_catalog()
        except Exception as error:
            self._send("failed", task=step.task, error=_described(error))
            raise
        finally:
            del self._running[step.task]
        began = time.monotonic()
        self._runner.finish(step)
        if step.task not in self._planner.lazy:
            record.seconds += time.monotonic() - began
        self._runner.spill(step, record)
        if record.spilled_bytes:
            details |= {"spill_seconds": record.spill_seconds, "spilled_bytes": record.spilled_bytes}
        figures = {
            name: getattr(record, name) for name in ("platform", "seconds", "rows", "output_bytes", "live_bytes")
        }
        self._send("finished", task=step.task, **figures, **counters, details=details, learn=is_comparable)
        self.tasks[step.task] = record

    def _counters(self, read: Callable[[], Json], record: TaskRun, started_at: float) -> Json:
        """Spark's counters of a task and the cores that it had, by which the service explains a slow run."""
        counters = read() if self._reporter and record.platform == SPARK else {}
        return counters | {"cores": cores_during(self._planner.spark, started_at, time.time())} if counters else {}

    def _is_comparable(self, record: TaskRun, started_at: float) -> bool:
        """The service learns a task's time as that of the planned cluster, which the task must therefore have had."""
        uses_spark = record.platform == SPARK or (
            record.platform != DUCKDB and self._planner.graph.tasks[record.task].tables
        )
        return not (self._reporter and uses_spark) or self._planner.had_planned_executors(started_at, time.time())

    def _details(self, record: TaskRun) -> Json:
        """An output's type and columns, for the UI. No rows are sent."""
        output = self._runner.outputs[record.task]
        value, types = output.value, []
        details: Json = {"type": type(value).__name__}
        with contextlib.suppress(Exception):
            if isinstance(output, ResultOffSpark):
                details["type"], types = "DataFrame", [(it.name, it.dataType.simpleString()) for it in output.schema]
            elif self._reporter and (is_spark(value) or is_pandas(value)):
                types = list(value.dtypes if is_spark(value) else value.dtypes.items())
        if types:
            details["columns"] = [f"{name} {kind}"[:60] for name, kind in types[:_MAX_COLUMNS_REPORTED]]
        if record.reason:
            details |= self._planner.engines.details(record.task, record.reason)
        if record.move_seconds:
            details |= {"move_seconds": record.move_seconds, "moved_bytes": record.moved_bytes}
        return details

    def _send(self, kind: str, **fields: object) -> None:
        if self._reporter:
            self._reporter.send(kind, **fields)

    def _steer(self, status: str) -> None:
        if not self._reporter:
            raise ServiceError("a run without a plan cannot be paused or resumed")
        self._reporter.steer(status)

    def _set_status(self, status: str, waiting_before: str | None = None) -> None:
        with self._changed:
            self.status, self.waiting_before = status, waiting_before
            self._changed.notify_all()

    def _progress(self) -> Progress:
        activity = ", ".join(list(self._running)) or self.status
        if self.waiting_before:
            activity = f"paused before {self.waiting_before}"
        remaining = self._reporter.remaining_seconds if self._reporter and self.status == "running" else None
        is_partial = any(step.seconds is None and step.task not in self.tasks for step in self._steps)
        counts = len(self.tasks), len(self._steps)
        return Progress(self._planner.name, *counts, activity, self.seconds, remaining, is_partial)


class _LiveOutputs(Mapping[str, Any]):
    """Reads a spilled output back only when it is asked for."""

    def __init__(self, runner: TaskRunner) -> None:
        self._outputs = runner.outputs

    def __getitem__(self, task: str) -> Any:
        return self._outputs[task].read(is_shared=False)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._outputs))

    def __len__(self) -> int:
        return len(self._outputs)


def _described(error: Exception) -> str:
    with contextlib.suppress(Exception):
        return f"{type(error).__name__}: {error}".encode(errors="replace").decode()[:_MAX_ERROR_LENGTH]
    return type(error).__name__
