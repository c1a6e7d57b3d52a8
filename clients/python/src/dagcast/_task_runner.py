"""Runs single tasks, and keeps each output for as long as it has readers."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ._engines import reason_for
from ._frames import is_pandas, is_spark, settings, to_pandas, to_spark
from ._graph import AUTO, DUCKDB, EVERYTHING, PYTHON, SPARK, Task
from ._ml import Model
from ._observe import unobserved
from ._outputs import LazyFrame, Output, ResultOffSpark, Views, hold
from ._plan import Step
from ._sql import quoted
from ._writes import write_mode, write_table

if TYPE_CHECKING:
    from ._planning import Planner

Stored = TypeVar("Stored", bound=Output)

#: An ML task that the plan could not size may collect an input of up to this size to the driver.
_SMALL_BYTES = 128 << 20


@dataclass
class TaskRun:
    """What one task took. `seconds` leaves out `move_seconds`, in which its inputs changed platform, and spills."""

    task: str
    platform: str
    predicted_seconds: float | None
    seconds: float = 0.0
    move_seconds: float = 0.0
    moved_bytes: int = 0
    #: Reading its inputs back from disk, and spilling outputs after it.
    spill_seconds: float = 0.0
    spilled_bytes: int = 0
    rows: int | None = None
    output_bytes: int | None = None
    #: All outputs that were held as the task ended, on disk too.
    live_bytes: int = 0
    #: Why SQL that may use DuckDB could not.
    reason: str | None = None


class TaskRunner:
    def __init__(self, planner: Planner, steps: Sequence[Step]) -> None:
        spark, graph = planner.spark, planner.graph
        self.outputs: dict[str, Output] = {}
        self._spark, self._tasks, self._kept, self._lazy = spark, graph.tasks, planner.kept, planner.lazy
        self._engines, self._warn = planner.engines, planner.client.warn
        self._readers, self._unfinished_readers = graph.readers(), graph.readers()
        self._will_spill = {task for step in steps for task in step.spill}
        self._spilled: set[str] = set()
        self._records: dict[str, TaskRun] = {}
        self._views = Views(spark)
        #: The time spent on building each lazy output, which the plan attributes to its reader.
        self._lazy_seconds: dict[str, float] = {}
        self._lock = threading.RLock()

    @unobserved()
    def compute(self, step: Step) -> TaskRun:
        began = time.monotonic()
        task = self._tasks[step.task]
        record = TaskRun(task.id, step.platform, step.seconds, reason=step.reason)
        with settings(self._spark, task.options.get("spark_conf", {})):
            output = self._try_duckdb(task, record) if step.platform == DUCKDB else None
            if output is None:
                # The time of a failed attempt must not be learned as Spark's.
                began = time.monotonic()
                output = self._run(task, record, partial(self._store_result, task))
        # A function may have changed a table or registered a UDF.
        if task.target or not task.definition:
            self._engines.forget_catalog()
        with self._lock:
            self.outputs[task.id], self._records[task.id] = output, record
            record.rows, record.output_bytes = output.rows, output.size_bytes
            record.live_bytes = sum(held.size_bytes or 0 for held in self.outputs.values())
            inherited = sum(self._lazy_seconds.pop(parent, 0) for parent in task.parents)
            record.seconds = time.monotonic() - began - record.move_seconds - record.spill_seconds + inherited
            if task.id in self._lazy:
                self._lazy_seconds[task.id], record.seconds = record.seconds, 0.0
        return record

    def _run(self, task: Task, record: TaskRun, store: Callable[[Any], Stored]) -> Stored:
        """On Spark or in Python."""
        values = [self._read(name, task, record) for name in task.inputs]
        if task.platform == AUTO and "ml" in task.definition:
            record.platform = self._choose(task, record, values)
        values = [self._move(name, value, record) for name, value in zip(task.inputs, values, strict=True)]
        named = zip(task.inputs, values, strict=True) if "sql" in task.definition else ()
        with self._views.of({name: value for name, value in named if not self._tasks[name].is_named_as_its_table}):
            return store(task.work(*values))

    def _try_duckdb(self, task: Task, record: TaskRun) -> Output | None:
        """None if Spark has to run the task. Spark then also raises whatever error the statement has."""

        def read_input(name: str, convert: Callable[[Output], Any]) -> Any:
            return self._timed_move(name, record, lambda: convert(self.outputs[name]))

        def fused_on_spark() -> LazyFrame:
            record.platform, record.reason = SPARK, "it is fused into a reader that ran on Spark"
            return self._run(task, record, lambda frame: LazyFrame(self._spark, frame, self._nesting(task)))

        try:
            on_spark = fused_on_spark if task.id in self._lazy else None
            result = self._engines.run_on_duckdb(task, read_input, self._views, on_spark)
        except Exception as error:
            record.platform, record.reason = SPARK, reason_for(error)
            record.move_seconds, record.moved_bytes = 0.0, 0
            self._warn(f"`{task.id}` runs on Spark after all: {str(error).partition(chr(10))[0]}")
            return None
        if "writes" not in task.options:
            return result
        try:
            return self._store_result(task, result.to_spark())
        finally:
            result.free()

    def finish(self, step: Step) -> None:
        """Frees the outputs whose last reader was this task. It counts readers, so it works without a plan too."""
        with self._lock:
            unread = [] if step.task in self._lazy else [step.task, *self._stop_reading(step.task)]
            while unread:
                task = unread.pop()
                if not self._unfinished_readers[task] and task not in self._kept and task in self.outputs:
                    self._free(task)
                    unread += self._stop_reading(task) if task in self._lazy else []

    def spill(self, step: Step, record: TaskRun) -> None:
        for task in step.spill:
            if task not in self._spilled and (output := self.outputs.get(task)):
                try:
                    _timed_spill(output, record, output.spill)
                    self._spilled.add(task)
                except Exception as error:
                    self._warn(f"the output of `{task}` stays in memory, as it cannot be spilled: {error}")

    def free_all(self) -> None:
        with self._lock:
            for task in reversed(list(self.outputs)):
                self._free(task)

    def _free(self, task: str) -> None:
        with contextlib.suppress(Exception):  # It fails only if Spark has gone, and its caches with it.
            self.outputs.pop(task).free()

    def _stop_reading(self, task: str) -> list[str]:
        self._unfinished_readers.subtract(self._tasks[task].parents)
        return list(self._tasks[task].parents)

    def _choose(self, task: Task, planned: TaskRun, values: Sequence[Any]) -> str:
        """The platform of an ML task: the plan's, unless the model needs Spark or the plan could not size the data."""
        if isinstance(values[0], Model) and values[0].platform == SPARK:
            return SPARK
        data = self.outputs.get(task.inputs[-1])
        is_small = data is not None and data.size_bytes is not None and data.size_bytes <= _SMALL_BYTES
        if planned.platform == AUTO or (planned.predicted_seconds is None and not is_small):
            return SPARK if is_spark(values[-1]) else PYTHON
        return planned.platform

    def _read(self, name: str, reader: Task, record: TaskRun) -> Any:
        if name not in reader.parents:
            return self._spark.table(name)
        if isinstance(output := self.outputs[name], ResultOffSpark):
            return output  # `_move` converts it straight to the reader's platform.
        read = partial(output.read, is_shared=self._readers[name] > 1 or name in self._kept)
        return _timed_spill(output, record, read) if name in self._spilled else read()

    def _move(self, name: str, value: Any, record: TaskRun) -> Any:
        def converted() -> Any:
            if isinstance(value, ResultOffSpark):
                return value.read(is_shared=False) if record.platform == SPARK else value.to_pandas()
            return to_spark(self._spark, value) if record.platform == SPARK else to_pandas(value)

        return self._timed_move(name, record, converted)

    def _timed_move(self, name: str, record: TaskRun, convert: Callable[[], Any]) -> Any:
        began = time.monotonic()
        value = convert()
        # Reading a table is the task's own work.
        output = self.outputs.get(name)
        if output and output.size_bytes is not None and self._records[name].platform != record.platform:
            record.move_seconds += time.monotonic() - began
            record.moved_bytes += output.size_bytes
        return value

    def _store_result(self, task: Task, value: Any) -> Output:
        if table := task.options.get("writes"):
            if not is_spark(value) and not is_pandas(value):
                raise TypeError(f"`{task.id}` must return a DataFrame to write `{table}`, not a {type(value).__name__}")
            write_table(self._spark, to_spark(self._spark, value), task.options)
            written = Output(self._spark.table(table))
            if write_mode(self._spark, task.options) == "replace":
                written.rows = int(written.value.count())
            return written
        if task.target:
            is_read = task.target != EVERYTHING and self._readers[task.id]
            return Output(self._spark.table(quoted(task.target or "")) if is_read else None)
        if value is None:
            return Output()
        is_lazy, will_spill = task.id in self._lazy, task.id in self._will_spill
        return hold(self._spark, value, self._nesting(task), is_lazy=is_lazy, will_spill=will_spill)

    def _nesting(self, task: Task) -> int:
        return max((self.outputs[parent].nesting for parent in task.parents), default=0)


def _timed_spill(output: Output, record: TaskRun, transfer: Callable[[], Any]) -> Any:
    """Spark writes and reads a cache on disk within its tasks' times, so those bytes add no seconds here."""
    began = time.monotonic()
    value = transfer()
    record.spill_seconds += time.monotonic() - began
    record.spilled_bytes += output.size_bytes or 0
    return value
