"""Runs single tasks, and keeps each output for as long as it has readers."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._frames import is_pandas, is_spark, settings, to_pandas, to_spark
from ._graph import AUTO, EVERYTHING, PYTHON, SPARK, Graph, Task
from ._ml import Model
from ._observe import unobserved
from ._outputs import Output, PythonObject, Views, hold
from ._plan import Step
from ._sql import quoted
from ._writes import write_mode, write_table

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

#: An ML task that the plan could not size may collect an input of up to this size to the driver.
_SMALL_BYTES = 128 << 20


@dataclass
class TaskRun:
    """What one task took. `seconds` leaves out `move_seconds`, in which its inputs changed platform."""

    task: str
    platform: str
    predicted_seconds: float | None
    seconds: float = 0.0
    move_seconds: float = 0.0
    moved_bytes: int = 0
    rows: int | None = None
    output_bytes: int | None = None
    #: All outputs that were held as the task ended, on disk too.
    live_bytes: int = 0


class TaskRunner:
    def __init__(
        self,
        spark: SparkSession,
        graph: Graph,
        steps: Sequence[Step],
        kept: Collection[str],
        lazy: Collection[str],
        warn: Callable[[str], None],
    ) -> None:
        self.outputs: dict[str, Output] = {}
        self._spark, self._tasks, self._kept, self._lazy, self._warn = spark, graph.tasks, kept, lazy, warn
        self._readers, self._unfinished_readers = graph.readers(), graph.readers()
        self._will_spill = {task for step in steps for task in step.spill}
        self._platforms: dict[str, str] = {}
        self._views = Views(spark)
        #: The time spent on building each lazy output, which the plan attributes to its reader.
        self._lazy_seconds: dict[str, float] = {}
        self._lock = threading.RLock()

    @unobserved()
    def compute(self, step: Step) -> TaskRun:
        began = time.monotonic()
        task = self._tasks[step.task]
        with settings(self._spark, task.options.get("spark_conf", {})):
            values = [self._read(name, task) for name in task.inputs]
            platform = self._choose(task, step, values) if task.platform == AUTO else task.platform
            record = TaskRun(task.id, platform, step.seconds)
            values = [self._move(name, value, record) for name, value in zip(task.inputs, values, strict=True)]
            named = zip(task.inputs, values, strict=True) if "sql" in task.definition else ()
            with self._views.of({name: value for name, value in named if not self._tasks[name].is_named_as_its_table}):
                output = self._store_result(task, task.work(*values))
        with self._lock:
            self.outputs[task.id], self._platforms[task.id] = output, platform
            record.rows, record.output_bytes = output.rows, output.size_bytes
            record.live_bytes = sum(held.size_bytes or 0 for held in self.outputs.values())
            inherited = sum(self._lazy_seconds.pop(parent, 0) for parent in task.parents)
            record.seconds = time.monotonic() - began - record.move_seconds + inherited
            if task.id in self._lazy:
                self._lazy_seconds[task.id], record.seconds = record.seconds, 0.0
        return record

    def finish(self, step: Step) -> None:
        """Frees the outputs whose last reader was this task. It counts readers, so it works without a plan too."""
        with self._lock:
            unread = [] if step.task in self._lazy else [step.task, *self._stop_reading(step.task)]
            while unread:
                task = unread.pop()
                if not self._unfinished_readers[task] and task not in self._kept and task in self.outputs:
                    self._free(task)
                    unread += self._stop_reading(task) if task in self._lazy else []

    def spill(self, step: Step) -> None:
        for task in step.spill:
            if isinstance(output := self.outputs.get(task), PythonObject):
                try:
                    output.spill()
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

    def _choose(self, task: Task, step: Step, values: Sequence[Any]) -> str:
        """The platform of an ML task: the plan's, unless the model needs Spark or the plan could not size the data."""
        if isinstance(values[0], Model) and values[0].platform == SPARK:
            return SPARK
        data = self.outputs.get(task.inputs[-1])
        is_small = data is not None and data.size_bytes is not None and data.size_bytes <= _SMALL_BYTES
        if step.platform == AUTO or (step.seconds is None and not is_small):
            return SPARK if is_spark(values[-1]) else PYTHON
        return step.platform

    def _read(self, name: str, reader: Task) -> Any:
        if name not in reader.parents:
            return self._spark.table(name)
        return self.outputs[name].read(is_shared=self._readers[name] > 1 or name in self._kept)

    def _move(self, name: str, value: Any, record: TaskRun) -> Any:
        began = time.monotonic()
        value = to_spark(self._spark, value) if record.platform == SPARK else to_pandas(value)
        # Reading a table is the task's own work.
        output = self.outputs.get(name)
        if output and output.size_bytes is not None and self._platforms[name] != record.platform:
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
        nesting = max((self.outputs[parent].nesting for parent in task.parents), default=0)
        return hold(self._spark, value, nesting, is_lazy=task.id in self._lazy, will_spill=task.id in self._will_spill)
