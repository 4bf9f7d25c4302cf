"""Reads what uncorectl prints, the way its users' scripts would."""

import csv
import io
import re
import subprocess

from harness import BUILD, PATIENCE, wait_for

UNCORECTL = BUILD / "uncorectl"
QUICK = "[Sampling]\nInterval=100ms\n"
# Two sockets with two caches and two channels each.
SMALL = "genoa,caches=2,cores=2,channels=2,traffic=steady"
PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


def uncorectl(*arguments, **options):
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, **options}
    return subprocess.run([UNCORECTL, *arguments], **options)


def spawn(daemon, *arguments, **options):
    return subprocess.Popen([UNCORECTL, "--socket", daemon.socket, *arguments], text=True, **options)


def output(daemon, *arguments):
    result = daemon.ctl(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def settled(daemon):
    """Waits until Read has a whole interval of every metric."""
    wait_for(lambda: all("value" in metric for metric in daemon.read()["metrics"]), "the first rates")
    return daemon


def rows(text, separator=",", **wanted):
    found = csv.DictReader(io.StringIO(text), delimiter=separator)
    return [row for row in found if wanted.items() <= row.items()]


def line_of(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def byte_figures(line):
    return [float(number) * PREFIXES[prefix] for number, prefix in re.findall(r"([\d.]+) ([kMGT]?)B", line)]


def footnote(text, line):
    """The last footnote that the line refers to."""
    return line_of(text, re.findall(r"\[\d+\]", line)[-1])


def true_rate(daemon, key, socket=None):
    """Per second, on a machine with steady traffic."""
    before, after = (daemon.sim("truth", usec) for usec in (10_000_000, 20_000_000))
    if socket is not None:
        before, after = before["sockets"][socket], after["sockets"][socket]
    return (after[key] - before[key]) / 10
