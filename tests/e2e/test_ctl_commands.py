"""The verbs that run a command or serve another program: stat, pause and metrics."""

import json
import os
import pty
import signal
import socket
import subprocess
import urllib.request

import pytest
from ctl_output import QUICK, SMALL, UNCORECTL, byte_figures, line_of, output, rows, spawn
from harness import BUILD, PATIENCE, wait_for

# Says that it is running, and then runs until its stdin closes.
WAITER = ["sh", "-c", "echo ready; exec cat"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def quiet(daemons):
    """A machine whose only traffic is what a test adds."""
    return daemons(SMALL.replace("steady", "none"), config=QUICK)


def load(daemon, read_bytes):
    return [str(BUILD / "tests/simctl"), str(daemon.runtime / "simulator"), "load", "1", str(read_bytes)]


def is_paused(daemon):
    return any(domain["state"] == "paused" for domain in daemon.domains())


def test_stat_counts_exactly_the_commands_bytes(quiet):
    subprocess.run(load(quiet, 64_000_000), check=True)
    result = quiet.ctl("stat", "-x,", "--", *load(quiet, 128_000_000))
    found = rows(result.stderr, name="dram_bandwidth")
    assert [(row["level"], row["volume"], row["coverage"]) for row in found] == [
        ("machine", "128000000", "1"),
        ("socket", "0", "1"),
        ("socket", "128000000", "1"),
    ]

    text = quiet.ctl("stat", *load(quiet, 128_000_000)).stderr
    assert "Machine-wide" in text and byte_figures(line_of(text, "dram_bandwidth"))[0] == 128e6


def test_stat_intervals_add_up(quiet):
    script = f"{' '.join(load(quiet, 64_000_000))}; sleep 0.1"
    result = quiet.ctl("stat", "-I20", "-x,", "sh", "-c", f"{script}; {script}")
    found = rows(result.stderr, name="dram_bandwidth", level="machine")
    assert len(found) > 1 and sum(float(row["volume"]) for row in found) == 128e6


def test_stat_repeats(quiet, scratch):
    # 64 MB and then 192 MB: a mean of 128 MB, with a standard error of 64 MB.
    mark = scratch / "mark"
    first, second = (" ".join(load(quiet, size)) for size in (64_000_000, 192_000_000))
    script = f"test -e {mark} && exec {second}; : >{mark}; {first}"
    row = rows(quiet.ctl("stat", "-r2", "-x,", "sh", "-c", script).stderr, name="dram_bandwidth")[0]
    assert (float(row["volume"]), float(row["volume_spread"])) == (128e6, pytest.approx(0.5))

    mark.unlink()
    assert "+-50.00%" in line_of(quiet.ctl("stat", "-r2", "sh", "-c", script).stderr, "dram_bandwidth")
    assert (
        len([json.loads(line) for line in quiet.ctl("stat", "-r3", "--json", "true").stderr.splitlines()])
        == 3
    )


def test_commands_status_and_streams_pass_through(quiet, scratch):
    for verb in "stat", "pause":
        for command, status in (
            (["sh", "-c", "exit 42"], 42),
            (["sh", "-c", "kill -9 $$"], 137),
            (["/nonesuch"], 127),
            ([scratch], 126),
        ):
            result = quiet.ctl(verb, "--", *command)
            assert result.returncode == status
            assert ("VOLUME" in result.stderr) == (verb == "stat" and status in (42, 137))

        assert quiet.ctl(verb, "cat", "-n", input="in\n").stdout.split() == ["1", "in"]
        for probe in ["ls", "/proc/self/fd"], ["grep", "^Sig[BI]", "/proc/self/status"]:
            assert quiet.ctl(verb, *probe).stdout == subprocess.check_output(probe, text=True)
        ignoring = quiet.ctl(verb, "false", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        assert ignoring.returncode == 1


def test_stat_output_file(quiet, scratch):
    path = scratch / "figures"
    path.write_text("earlier\n")
    assert quiet.ctl("stat", "-o", path, "-M", "mistyped", "true").returncode == 1
    assert path.read_text() == "earlier\n"

    assert quiet.ctl("stat", "-o", path, "true").stderr == ""
    quiet.ctl("stat", "-o", path, "--append", "true")
    assert path.read_text().count("VOLUME") == 2 and "earlier" not in path.read_text()

    assert quiet.ctl("stat", "-o", "/dev/full", "true").returncode == 1
    result = quiet.ctl("stat", "-o", scratch / "no/such", "echo", "ran")
    assert (result.returncode, result.stdout) == (1, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stat_passes_a_signal_on_and_still_reports(quiet, number):
    def restore():
        signal.signal(number, signal.SIG_DFL)

    with spawn(quiet, "stat", "-r5", *WAITER, preexec_fn=restore, **PIPES) as stat:
        stat.stdout.readline()
        stat.send_signal(number)
        assert stat.wait(PATIENCE) == 128 + number
        assert "VOLUME" in stat.stderr.read() and stat.stdout.read() == ""


def test_stat_reports_after_ctrl_c(quiet):
    def take_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.close(os.open(os.ttyname(0), os.O_RDWR))

    keyboard, terminal = pty.openpty()
    options = {**PIPES, "stdin": terminal, "start_new_session": True, "preexec_fn": take_terminal}
    with spawn(quiet, "stat", *WAITER, **options) as stat:
        stat.stdout.readline()
        os.write(keyboard, b"\x03")
        assert "VOLUME" in stat.communicate(timeout=PATIENCE)[1] and stat.returncode == 130
    os.close(keyboard)
    os.close(terminal)


def test_stat_fails_if_the_daemon_goes(quiet):
    with spawn(quiet, "stat", *WAITER, **PIPES) as stat:
        stat.stdout.readline()
        quiet.stop()
        errors = stat.communicate(timeout=PATIENCE)[1]
    assert stat.returncode == 1 and "stopped" in errors and "VOLUME" not in errors


def test_pause_and_resume(quiet):
    assert "free" in output(quiet, "pause")
    assert not any(domain["enabled"] for domain in quiet.sim("registers"))
    assert "is paused" in output(quiet, "status") and "] paused by " in output(quiet, "read")
    assert "Resumed" in output(quiet, "resume") and not is_paused(quiet)

    assert "free for 200 ms" in output(quiet, "pause", "--for", "200ms")
    wait_for(lambda: not is_paused(quiet))


def test_pause_lasts_as_long_as_the_command(quiet):
    with spawn(quiet, "pause", "--", *WAITER, **PIPES) as pause:
        pause.stdout.readline()
        assert is_paused(quiet) and "Still paused" in output(quiet, "resume")

        quiet.stop()
        quiet.start()
        wait_for(lambda: is_paused(quiet), "the pause to be renewed")

        # The command lives on, and must not keep the hold.
        pause.kill()
        wait_for(lambda: not is_paused(quiet))


def test_textfile(quiet, scratch):
    directory = scratch / "textfiles"
    directory.mkdir()
    path = directory / "uncored.prom"
    path.write_text("old")
    with path.open() as reader:
        assert quiet.ctl("metrics", "--textfile", path, umask=0o077).returncode == 0
        assert reader.read() == "old"
    assert "uncored_build_info" in path.read_text() and path.stat().st_mode & 0o777 == 0o644
    assert list(directory.iterdir()) == [path]

    quiet.stop()
    result = quiet.ctl("metrics", "--textfile", path)
    assert result.returncode == 1 and "Removed" in result.stderr and not list(directory.iterdir())

    os.mkfifo(path)
    assert quiet.ctl("metrics", "--textfile", path).returncode == 1 and path.is_fifo()


def test_serve(quiet):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" --socket "$1" metrics --serve 3<&0 </dev/null'
        with subprocess.Popen(["sh", "-c", script, UNCORECTL, quiet.socket], stdin=listener) as serve:
            try:
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with opener.open(
                    f"http://127.0.0.1:{listener.getsockname()[1]}/metrics", timeout=PATIENCE
                ) as page:
                    assert b"uncored_build_info" in page.read()
                assert serve.poll() is None
            finally:
                quiet.stop()
            assert serve.wait(PATIENCE) == 1
