"""A server on a database of its own, for the benchmarks of placement."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@contextmanager
def serve(binary: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("DAGCAST_")}
        command = [str(binary.resolve()), "serve", "--listen", "127.0.0.1:0"]
        with log.open("w") as errors, subprocess.Popen(command, cwd=folder, env=environment, stderr=errors) as server:
            try:
                while '"address"' not in (text := log.read_text()) or not text.endswith("\n"):
                    if server.poll() is not None:
                        sys.exit(f"the server ended: {log.read_text()}")
                    time.sleep(0.05)
                yield "http://" + json.loads(next(line for line in text.splitlines() if '"address"' in line))["address"]
            finally:
                server.kill()


def ask(url: str, request: Json) -> Json:
    with urllib.request.urlopen(url, json.dumps(request).encode()) as answer:
        return json.load(answer)
