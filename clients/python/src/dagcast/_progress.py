"""The progress bar: one line that is redrawn on a terminal or in a notebook, and a line for each change in a log."""

from __future__ import annotations

import contextlib
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ._client import in_background
from ._text import duration

_REDRAW_SECONDS = 0.25
_BAR_WIDTH = 20


@dataclass(frozen=True)
class Progress:
    name: str
    finished: int
    total: int
    activity: str
    elapsed_seconds: float
    remaining_seconds: float | None
    #: Whether `remaining_seconds` leaves out tasks that have never been timed.
    is_partial: bool

    def __str__(self) -> str:
        share, time = self.finished / self.total, duration(self.elapsed_seconds)
        if self.remaining_seconds is not None and (self.remaining_seconds >= 1 or not self.is_partial):
            time += f", {'over' if self.is_partial else 'about'} {duration(self.remaining_seconds)} left"
            if not self.is_partial:
                share = self.elapsed_seconds / max(self.elapsed_seconds + self.remaining_seconds, 1e-9)
        bar = ("#" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
        return f"{self.name} [{bar}] {self.finished}/{self.total} {time}: {self.activity}"


@contextlib.contextmanager
def shown(progress: Callable[[], Progress], wanted: bool | None) -> Iterator[None]:
    """Shows the progress bar, by default only on a terminal or in a notebook."""
    in_notebook = "ipykernel" in sys.modules
    stream = sys.stdout if in_notebook else sys.stderr
    redraws = in_notebook or bool(getattr(stream, "isatty", bool)())
    if not (redraws if wanted is None else wanted):
        yield
        return

    done, drawing = threading.Event(), threading.Lock()
    last: tuple[int, str] | None = None
    width = 0

    def draw(ending: str = "") -> None:
        nonlocal last, width
        with drawing, contextlib.suppress(Exception):  # A closed stream is no reason to stop a job.
            now = progress()
            if redraws and (ending or not done.is_set()):
                line = str(now) if in_notebook else str(now)[: shutil.get_terminal_size().columns - 1]
                print("\r" + line.ljust(width), end=ending, file=stream, flush=True)
                width = len(line)
            elif not redraws and last != (now.finished, now.activity):
                print(now, file=stream, flush=True)
            last = (now.finished, now.activity)

    def keep_drawing() -> None:
        while not done.wait(_REDRAW_SECONDS):
            draw()

    in_background(keep_drawing)
    try:
        yield
    finally:
        done.set()
        draw("\n")
