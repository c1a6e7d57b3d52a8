"""Hosts on one machine, each in a network namespace, joined to a switch by links of limited bandwidth.

Needs Linux, root, `unshare`, `nsenter`, `ip` and `tc`. The machine's own network is left as it is.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# The address of the script itself, whose link has no limit.
SWITCH = "10.77.0.1"
ISOLATED = "DAGCAST_BENCH_ISOLATED"


def enter_own_network() -> None:
    """Starts this script again in a network namespace of its own, and makes the switch there."""
    if ISOLATED not in os.environ:
        os.execvpe("unshare", ["unshare", "--net", sys.executable, *sys.argv], {**os.environ, ISOLATED: "1"})
    configure([], "ip link set lo up; ip link add switch type bridge; ip link set switch up")
    configure([], f"ip address add {SWITCH}/24 dev switch")


def address(host: int) -> str:
    return f"10.77.0.{2 + host}"


def configure(enter: list[str], commands: str) -> None:
    for command in commands.split(";"):
        subprocess.run([*enter, *command.split()], check=True)


@contextmanager
def host(number: int, bytes_per_s: int, buffers: str) -> Iterator[list[str]]:
    """Gives the prefix that runs a command on the host. `buffers` are the burst and the queue of `tc-tbf`."""
    port, limit = f"host{number}", f"root tbf rate {8 * bytes_per_s} {buffers}"
    holding = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        holder.stdout.readline()
        enter = ["nsenter", "--target", str(holder.pid), "--net"]
        configure([], f"ip link add {port} type veth peer name eth0 netns {holder.pid}")
        configure([], f"ip link set {port} master switch up; tc qdisc add dev {port} {limit}")
        configure(enter, f"ip link set lo up; ip address add {address(number)}/24 dev eth0; ip link set eth0 up")
        configure(enter, f"tc qdisc add dev eth0 {limit}")
        yield enter
