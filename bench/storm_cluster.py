#!/usr/bin/env python3
"""Starts a real Storm cluster on this machine, and keeps it until Ctrl-C.

ZooKeeper, Nimbus with the plug-in and dagcast run at the switch of network.py, and each supervisor on a host behind it.
Needs Java 17, Maven, and what network.py needs.
"""

import json
import mmap
import os
import signal
import socket
import struct
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import network
from server import ROOT, Json, command_line, is_listening
from storm_topologies import HOSTS, NODE

PLUGIN = ROOT / "clients" / "storm"
DEFAULT = "org.apache.storm.scheduler.DefaultScheduler"
RESOURCE_AWARE = "org.apache.storm.scheduler.resource.ResourceAwareScheduler"
DAGCAST = "io.dagcast.storm.DagcastScheduler"
SERVICE_PORT, NIMBUS_PORT = 8080, 6627
# Ten JVMs share this machine, and most live for seconds.
JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
LOG4J = """<Configuration shutdownHook="disable"><Appenders>
<File name="file" fileName="${sys:storm.log.dir}/${sys:logfile.name}"><PatternLayout pattern="%d %p %c{1} %m%n"/></File>
</Appenders>
<Loggers><Logger name="io.dagcast" level="info"/><Root level="warn"><AppenderRef ref="file"/></Root></Loggers>
</Configuration>"""
CONF = {
    "storm.zookeeper.servers": [network.SWITCH],
    "nimbus.seeds": [network.SWITCH],
    "storm.metricstore.class": "org.apache.storm.metricstore.NoOpMetricStore",
    "storm.daemon.metrics.reporter.plugins": [],
    "supervisor.slots.ports": [6700 + slot for slot in range(NODE["slots"])],
    "supervisor.cpu.capacity": NODE["cpu"],
    "worker.childopts": "-Xmx256m",
    "worker.metrics": {},
    # By default an idle executor polls for 50 ms, which would keep this machine's cores busy.
    "topology.bolt.wait.progressive.level2.count": 0,
    # Storm's timers are shortened, for every scheduler alike.
    "nimbus.monitor.freq.secs": 1,
    "nimbus.task.timeout.secs": 10,
    "nimbus.task.launch.secs": 15,
    "supervisor.monitor.frequency.secs": 1,
    "supervisor.heartbeat.frequency.secs": 1,
    "supervisor.worker.shutdown.sleep.secs": 1,
    "storm.zookeeper.session.timeout": 8000,
    "storm.nimbus.retry.interval.millis": 300,
    "storm.nimbus.retry.intervalceiling.millis": 2000,
    "executor.metrics.frequency.secs": 2,
    "task.refresh.poll.secs": 1,
    "topology.message.timeout.secs": 5,
}


class Progress(NamedTuple):
    """What a topology's spouts have counted."""

    at: float
    completed: list[int]
    latency_us: int
    failed: int


class Spouts:
    """The file through which Load.java's spouts keep in step, take their rate, and report."""

    def __init__(self, path: Path, count: int) -> None:
        path.write_bytes(bytes(4096))
        with path.open("r+b") as file:
            self.memory, self.count = mmap.mmap(file.fileno(), 0), count

    def offer(self, tuples_per_s: float) -> None:
        """0 stands for as many as the topology takes."""
        struct.pack_into("q", self.memory, 0, round(1e9 * self.count / tuples_per_s) if tuples_per_s else 0)

    def progress(self) -> Progress:
        counters = struct.unpack_from(f"{3 * self.count}q", self.memory, 8)
        return Progress(time.monotonic(), list(counters[0::3]), sum(counters[1::3]), sum(counters[2::3]))


class Cluster:
    def __init__(self, home: Path, binary: Path, hosts: list[list[str]], conf: Json) -> None:
        self.home, self.binary, self.hosts = home, binary.resolve(), hosts
        self.processes: dict[str, subprocess.Popen[str]] = {}
        install(home, conf)
        options = f"{JVM} -Djdk.net.hosts.file={home / 'hosts'}"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("DAGCAST_")}
        self.environment = {**inherited, "JAVA_TOOL_OPTIONS": options}

    def start(self, name: str, command: list[str]) -> None:
        """In a process group of its own, so that a supervisor's workers end with it."""
        with (self.home / f"logs/{name}.out").open("a") as log:
            self.processes[name] = subprocess.Popen(
                command,
                cwd=self.home,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if name == "client" else log,
                stderr=log,
                text=True,
                start_new_session=True,
            )

    def kill(self, name: str) -> None:
        if process := self.processes.pop(name, None):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def java(self, name: str, conf: Json, *main: str) -> list[str]:
        file = self.home / f"{name}.yaml"
        file.write_text(json.dumps(json.loads((self.home / "conf/storm.yaml").read_text()) | conf))
        properties = {
            "storm.home": self.home,
            "storm.conf.file": file,
            "storm.jar": self.home / "topologies.jar",
            "storm.log.dir": self.home / "logs",
            "logfile.name": f"{name}.log",
            "log4j.configurationFile": self.home / "log4j2/worker.xml",
            "zookeeper.admin.enableServer": "false",
            "zookeeper.forceSync": "no",
        }
        classpath = os.pathsep.join(str(self.home / part) for part in ["lib-worker/*", "extlib/*", "topologies.jar"])
        return ["java", "-Xmx512m", *(f"-D{key}={value}" for key, value in properties.items()), "-cp", classpath, *main]

    def await_port(self, name: str, port: int) -> None:
        until(f"{name} listens", lambda: is_listening(port) or self.processes[name].poll() is not None)
        if not is_listening(port):
            sys.exit(f"{name} has ended: {(self.home / f'logs/{name}.out').read_text()}")

    def start_service(self) -> None:
        self.start("dagcast", [str(self.binary), "serve", "--listen", f"127.0.0.1:{SERVICE_PORT}"])
        self.await_port("dagcast", SERVICE_PORT)

    def start_nimbus(self, scheduler: str = DAGCAST, settings: Json | None = None) -> None:
        """Ends the one that runs."""
        if nimbus := self.processes.get("nimbus"):
            # It then gives up its leadership at once, and not when ZooKeeper has missed it.
            nimbus.terminate()
            nimbus.wait()
            del self.processes["nimbus"]
        links = {"dagcast.nodes": {"*": {"bandwidth_bytes_per_s": NODE["bandwidth_bytes_per_s"]}}}
        conf = {"storm.scheduler": scheduler, "storm.local.hostname": network.SWITCH, **links, **(settings or {})}
        self.start("nimbus", self.java("nimbus", conf, "org.apache.storm.daemon.nimbus.Nimbus"))
        self.await_port("nimbus", NIMBUS_PORT)

    def start_supervisor(self, host: int) -> None:
        name = network.address(host)
        conf = {"storm.local.hostname": name, "storm.local.dir": str(self.home / name)}
        self.start(name, self.hosts[host] + self.java(name, conf, "org.apache.storm.daemon.supervisor.Supervisor"))

    def ask(self, **command: Any) -> Json:
        """Client.java says what a command is."""
        client = self.processes["client"]
        assert client.stdin and client.stdout
        print(json.dumps(command), file=client.stdin, flush=True)
        answer = json.loads(client.stdout.readline())
        if "error" in answer:
            raise ConnectionError(answer["error"])
        return answer

    def await_supervisors(self) -> None:
        def are_up() -> bool:
            with suppress(ConnectionError):
                return self.ask()["supervisors"] == len(self.hosts)
            return False

        until("Nimbus leads, and every supervisor is up", are_up)

    @contextmanager
    def running(self, topology: Json, conf: Json | None = None) -> Iterator[Spouts]:
        """Submits a topology, and waits until tuples from each spout have gone through it."""
        count = sum(part["parallelism"] for part in topology["components"] if part["kind"] == "spout")
        path = self.home / f"spouts-{time.monotonic_ns()}"
        spouts = Spouts(path, count)
        self.ask(submit=topology, conf={"load.file": str(path), **(conf or {})})
        until("tuples flow", lambda: min(spouts.progress().completed) > 0)
        yield spouts
        self.ask(kill=topology["name"])
        until("the workers have ended", lambda: not any(self.home.glob("10.*/workers/*")))
        until("the topology is gone", lambda: self.ask()["topologies"] == 0)


def until(what: str, holds: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"waited in vain until {what}; --home keeps the logs")
        time.sleep(0.1)


def build() -> None:
    goals = ["test-compile", "dependency:build-classpath", "-Dmdep.outputFile=target/classpath"]
    subprocess.run(["mvn", "--batch-mode", "--quiet", *goals], cwd=PLUGIN, stdout=sys.stderr, check=True)


def install(home: Path, conf: Json) -> None:
    """Lays out a Storm distribution from the Maven artifacts."""
    for folder in ["lib-worker", "extlib", "conf", "log4j2", "logs"]:
        (home / folder).mkdir(parents=True)
    for jar in map(Path, (PLUGIN / "target/classpath").read_text().split(os.pathsep)):
        (home / "lib-worker" / jar.name).symlink_to(jar)
    for jar, classes in [(home / "extlib/dagcast-storm.jar", "classes"), (home / "topologies.jar", "test-classes")]:
        with zipfile.ZipFile(jar, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in (PLUGIN / "target" / classes).rglob("*.class"):
                archive.write(file, file.relative_to(PLUGIN / "target" / classes))
    (home / "log4j2/worker.xml").write_text(LOG4J)
    (home / "conf/storm.yaml").write_text(json.dumps(CONF | conf))
    (home / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")


@contextmanager
def cluster(binary: Path, home: Path | None = None, conf: Json | None = None) -> Iterator[Cluster]:
    """Call `network.enter_own_network` first."""
    # The daemons are in process groups of their own, and would outlive this one.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        home = home.resolve() if home else Path(stack.enter_context(TemporaryDirectory()))
        # The queue holds all that the spouts may have pending, so that a full link delays packets and drops none.
        links = [network.host(host, NODE["bandwidth_bytes_per_s"], "burst 16kb limit 4mb") for host in range(HOSTS)]
        storm = Cluster(home, binary, list(map(stack.enter_context, links)), conf or {})
        try:
            zookeeper = "org.apache.storm.shade.org.apache.zookeeper.server.ZooKeeperServerMain"
            storm.start("zookeeper", storm.java("zookeeper", {}, zookeeper, "2181", str(home / "zookeeper"), "1000"))
            storm.start_service()
            storm.await_port("zookeeper", 2181)
            storm.start_nimbus()
            for host in range(HOSTS):
                storm.start_supervisor(host)
            storm.start("client", storm.java("client", {}, "io.dagcast.storm.Client"))
            storm.await_supervisors()
            yield storm
        finally:
            for name in list(storm.processes):
                storm.kill(name)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--home", type=Path, help="a new folder in which to keep Storm's files and logs")
    args = parser.parse_args()
    if network.ISOLATED not in os.environ:
        build()
    network.enter_own_network()
    with suppress(KeyboardInterrupt), cluster(args.binary, args.home) as storm:
        print(f"Storm is up, with {HOSTS} supervisors. Its logs are in {storm.home / 'logs'}. To submit a topology:")
        java = f"java -Dstorm.jar=JAR -cp '{storm.home}/lib-worker/*:{storm.home}/conf:JAR' CLASS"
        print(f"  nsenter --target {os.getpid()} --net {java}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
