"""What the tests of monitoring share: ports, scrapes, and the Prometheus programs."""

import contextlib
import http.client
import re
import shutil
import socket
import subprocess

import pytest
from harness import PATIENCE, wait_for

SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {' and '.join(missing)}")


@pytest.fixture
def ports():
    """ports() is a loopback port that stays ours: bound, but left for a server of ours to listen on."""
    with contextlib.ExitStack() as stack:

        def reserve():
            holder = stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            return holder.getsockname()[1]

        yield reserve


@pytest.fixture
def exporters(daemons, ports):
    """As daemons(), serving /metrics on the daemon's `port`."""

    def make(*arguments, **options):
        port = ports()
        daemon = daemons(*arguments, arguments=["--listen-metrics", f"127.0.0.1:{port}"], **options)
        daemon.port = port
        return daemon

    return make


@contextlib.contextmanager
def running(log, *command):
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def connect(port):
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE))


def get(port, path="/metrics"):
    """The body, or None if the server is not ready."""
    try:
        with connect(port) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None
    except ConnectionError:
        return None


class Scrape:
    def __init__(self, text):
        self.text = text
        self.series = {}
        for line in text.split("\n")[:-1]:
            if not line.startswith("#"):
                name, labels, value = SERIES.fullmatch(line).groups()
                pairs = LABEL.findall(labels or "")
                key = name, frozenset((k, re.sub(r"\\(.)", r"\1", v)) for k, v in pairs)
                assert key not in self.series, line
                self.series[key] = float(value)

    def _find(self, name, labels):
        return [(k[1], v) for k, v in self.series.items() if k[0] == name and k[1] >= set(labels.items())]

    def labels(self, name, **labels):
        return [dict(found) for found, _ in self._find(f"uncored_{name}", labels)]

    def values(self, name, **labels):
        return [value for _, value in self._find(f"uncored_{name}", labels)]


def scrape(daemon):
    """Of a sample taken after this call. Varlink, unlike HTTP, may ask for several a second."""
    asked = daemon.read()["realtimeUSec"] / 1e6 - 1e-4

    def attempt():
        found = Scrape(daemon.call("Metrics")["text"])
        return min(found.values("sample_timestamp_seconds")) >= asked and found

    return wait_for(attempt, "a new sample")


def assert_promtool_accepts(text):
    result = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
