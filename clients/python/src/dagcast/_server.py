"""The embedded server, which a process starts for itself when DAGCAST_URL is not set."""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
import re
import secrets
import shutil
import stat
import subprocess
import tempfile
import threading
import time
from pathlib import Path

_START_SECONDS = 30.0

# The shell stops the server once its input closes, which happens however this process ends, by SIGKILL too.
_WHILE_INPUT_IS_OPEN = 'exec 3<&0; "$@" & server=$!; (read -r _ <&3; kill $server) & wait $server; kill $! 2>&-'


class Server:
    """A `dagcast serve` on a free port of loopback. It lives no longer than this process."""

    def __init__(self, database: Path, token: str | None = None) -> None:
        _make_private(database)
        self.token = token
        # Other users can read a process's command line, but not its environment.
        environment = {**os.environ, "DAGCAST_LOG": "warn,dagcast::cli=info", "DAGCAST_LOG_FORMAT": "json"}
        environment |= {"DAGCAST_TOKEN": token} if token else {}
        serve = [find_binary(), "serve", "--listen=127.0.0.1:0", f"--database=sqlite://{database.absolute()}"]
        # A file, because a pipe would have to be drained, and the job's own streams must close when it ends.
        with tempfile.NamedTemporaryFile(prefix="dagcast-", suffix=".log") as output:
            self._process = subprocess.Popen(
                ["sh", "-c", _WHILE_INPUT_IS_OPEN, "sh", *serve],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,  # Ctrl-C in a notebook is meant for the cell.
            )
            self.url = self._await_address(Path(output.name))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.communicate()

    def _await_address(self, output: Path) -> str:
        deadline = time.monotonic() + _START_SECONDS
        while self.alive and time.monotonic() < deadline:
            if address := re.search(r'"address":"([^"]+)"', output.read_text(errors="replace")):
                return f"http://{address[1]}"
            time.sleep(0.005)
        self.stop()
        raise OSError(f"the server did not start: {output.read_text(errors='replace').strip()[-500:]}")


def _make_private(database: Path) -> None:
    """Closes the database to other users, and its folder too unless that holds other files, as /tmp does."""
    folder = database.parent
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    database.touch(mode=0o600)
    files = list(folder.iterdir())
    ours = [file for file in files if file.name.startswith(database.name)]
    for file in ours:
        with contextlib.suppress(FileNotFoundError):  # SQLite deletes its log when another job's server stops.
            file.chmod(file.stat().st_mode & 0o700)
    if len(ours) == len(files) and folder.stat().st_uid == os.getuid() and not folder.stat().st_mode & stat.S_ISVTX:
        folder.chmod(0o700)


def find_binary() -> str:
    """`$DAGCAST_BINARY`, else the one in this package's wheel, else one on the path."""
    if named := os.environ.get("DAGCAST_BINARY"):
        return named
    for distribution in importlib.metadata.distributions(name="dagcast"):
        for file in distribution.files or ():
            if file.name == "dagcast" and os.path.isfile(path := str(file.locate())):
                return path
    if on_path := shutil.which("dagcast"):
        return on_path
    raise FileNotFoundError("this installation has no dagcast binary; set DAGCAST_URL or DAGCAST_BINARY")


def home() -> Path:
    """The folder of the embedded server's database."""
    if named := os.environ.get("DAGCAST_HOME"):
        return Path(named).expanduser()
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "dagcast"


_starting = threading.Lock()
_embedded: Server | None = None


def embedded_server() -> Server:
    """This process's server, started on first use. It always needs a token, as every local user can reach its port."""
    global _embedded
    with _starting:
        if _embedded is None or not _embedded.alive:
            token = os.environ.get("DAGCAST_TOKEN", "").strip() or secrets.token_urlsafe(32)
            _embedded = Server(home() / "dagcast.db", token)
        return _embedded


def embedded_token(url: str) -> str | None:
    """The token of this process's server, if that is the one at `url`."""
    return _embedded.token if _embedded and _embedded.alive and _embedded.url == url else None
