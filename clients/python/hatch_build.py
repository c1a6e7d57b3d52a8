"""Puts the server into the wheel: `$DAGCAST_BINARY`, else a release build. `DAGCAST_BINARY=none` leaves it out."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ServerHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        named = os.environ.get("DAGCAST_BINARY")
        if named == "none" or version == "editable":
            return
        repository = Path(self.root).parent.parent
        # pip runs this in the package's folder, which is not where the user typed the path.
        binary = Path(os.environ.get("PWD", repository), named) if named else compile_server(repository)
        if not binary.is_file():
            raise FileNotFoundError(f"DAGCAST_BINARY names {binary}, which is no file")
        build_data["shared_scripts"][str(binary)] = "dagcast"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{re.sub(r'[-.]', '_', sysconfig.get_platform())}"


def compile_server(repository: Path) -> Path:
    if not (repository / "Cargo.toml").is_file() or not shutil.which("cargo"):
        raise RuntimeError("building the server needs cargo and the repository; set DAGCAST_BINARY to a path, or none")
    command = ["cargo", "build", "--release", "--locked", "--bin=dagcast", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=repository, check=True, stdout=subprocess.PIPE, text=True).stdout
    return Path(next(path for line in messages.splitlines() if (path := json.loads(line).get("executable"))))
