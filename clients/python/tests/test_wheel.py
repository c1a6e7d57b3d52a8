import os
import subprocess
import sys
import venv

from conftest import PACKAGE


def test_the_wheel_is_all_that_a_bare_python_needs(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-build-isolation", "--no-index", "-w", tmp_path, PACKAGE], check=True)
    [wheel] = tmp_path.glob("*.whl")
    assert not wheel.name.endswith("any.whl")

    venv.create(tmp_path / "bare")
    python = tmp_path / "bare" / "bin" / "python"
    bare = {"PATH": os.defpath, "DAGCAST_HOME": str(tmp_path / "home")}
    subprocess.run([*pip, "--python", python, "install", "--no-index", wheel], check=True, env=bare)
    script = "import dagcast; print(dagcast.Client().request('GET', '/v1/clusters/default')['name'])"
    assert subprocess.check_output([python, "-c", script], env=bare, text=True, timeout=60) == "default\n"
    assert subprocess.check_output([python.with_name("dagcast"), "--version"], text=True).startswith("dagcast")
