"""Clients of other users, and what /proc says of the server."""

import os
import resource
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import VarlinkError

SMALL = "genoa,sockets=2,caches=1,cores=1,channels=2,traffic=steady"
GROUP = 61000
ALICE, BOB = 61001, 61002
HITS, MISSES = "l3_lookup_state.l3_hit", "l3_lookup_state.l3_miss"
QUIET = "[Sampling]\nMetrics=none\n"


def refusal(function, *arguments, **parameters):
    """The error that a call ends in: its short name, and its one parameter."""
    with pytest.raises(VarlinkError) as caught:
        function(*arguments, **parameters)
    return caught.value.name.rpartition(".")[2], next(iter(caught.value.parameters.values()), None)


def start_with_group(daemons, *arguments, descriptors=None, **options):
    """A daemon that sees an `uncored` account, in a mount namespace of its own."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        pytest.skip("needs root and mount namespaces")
    daemon = daemons(*arguments, start=False, **options)
    (daemon.directory / "passwd").write_text(f"root:x:0:0::/:\nuncored:x:{GROUP}:{GROUP}::/:\n")
    (daemon.directory / "group").write_text(f"root:x:0:\nuncored:x:{GROUP}:\n")
    script = 'mount --bind "$0/passwd" /etc/passwd && mount --bind "$0/group" /etc/group && exec "$@"'
    limit = ["prlimit", f"--nofile={descriptors}"] if descriptors else []
    daemon.command = [*limit, "unshare", "-m", "sh", "-c", script, daemon.directory, *daemon.command]
    return daemon.start()


@contextmanager
def as_user(uid, gid=None, groups=(GROUP,)):
    """Connections made within belong to that user for good."""
    before = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(uid if gid is None else gid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(before[0])
        os.setgroups(before[1])


def connect_as(daemon, *user, **options):
    with as_user(*user, **options):
        return daemon.connect()


def watch(connection, **parameters):
    """Starts a watch, and returns its first sample."""
    connection.send("Watch", more=True, **parameters)
    return connection.receive()["sample"]


def samples(connection, n):
    return [connection.receive()["sample"] for _ in range(n)]


def need_descriptors(n):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if hard < n:
        pytest.skip(f"needs {n} descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def heap_kib(pid):
    return int(status(pid)["RssAnon"].split()[0])


def is_sanitized(pid):
    """A sanitizer keeps freed memory, and reserves terabytes."""
    return int(status(pid)["VmSize"].split()[0]) > 1 << 30


def count_descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def count_wakeups(pid):
    return int(status(pid)["voluntary_ctxt_switches"])


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
