"""A standalone Spark cluster on one machine, whose workers sit behind the limited links of network.py."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import network

DRIVER = network.SWITCH
MASTER = f"spark://{DRIVER}:7077"


@contextmanager
def running(command: list[str], address: str, log: Path) -> Iterator[None]:
    with log.open("w") as output:
        environment = {**os.environ, "SPARK_LOCAL_IP": address, "SPARK_LOCAL_HOSTNAME": address}
        with subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
            try:
                yield
            finally:
                process.terminate()


@contextmanager
def cluster(workers: int, link_bytes_per_s: int, folder: Path) -> Iterator[None]:
    """A master, and workers of one core each. Logs and scratch files go to `folder`."""
    from pyspark.find_spark_home import _find_spark_home

    daemon = [str(Path(_find_spark_home(), "bin/spark-class"))]
    with ExitStack() as stack:
        master = [*daemon, "org.apache.spark.deploy.master.Master", "--host", DRIVER]
        stack.enter_context(running(master, DRIVER, folder / "master.log"))
        for number in range(workers):
            enter = stack.enter_context(network.host(number, link_bytes_per_s, "burst 256kb latency 50ms"))
            address, name = network.address(number), f"worker{number}"
            worker = [*daemon, "org.apache.spark.deploy.worker.Worker", MASTER, "--host", address, "--cores", "1"]
            command = [*enter, *worker, "--work-dir", str(folder / name)]
            stack.enter_context(running(command, address, folder / f"{name}.log"))
        yield
