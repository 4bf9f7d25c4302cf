"""Starting, reloading and ending the daemon."""

import os
import signal
import socket
import stat
import subprocess

import pytest
from harness import BUILD, VarlinkError, wait_for

SMALL = "genoa,sockets=1,caches=2,cores=2,channels=2"
MISSES = "l3_lookup_state.l3_miss"


def totals(daemon):
    return {(c["event"], c["domain"]): c["total"] for c in daemon.read()["counts"]}


def enabled(daemon):
    return sum(len(domain["enabled"]) for domain in daemon.sim("registers"))


@pytest.mark.parametrize(
    "line, words",
    [
        ("Intervall=1s", ["Intervall"]),
        ("Access=msr", ["auto", "direct", "perf"]),
        ("Events=l3_lookup_state.l3_mis", [MISSES]),
        ("Events=amd_umc/event=0xa,rdwrmask=3/", ["rdwrmask"]),
        ("Events={" + ",".join(f"amd_l3/event={n}/" for n in range(1, 8)) + "}", ["together", "6 counters"]),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_programmed(daemons, line, words):
    daemon = daemons(SMALL, config=f"[Sampling]\nEvents={MISSES}\n{line}\n", start=False)
    for result in daemon.run(), daemon.run("--check"):
        assert result.returncode == 1
        for word in [f"{daemon.config}:3", *words]:
            assert word in result.stderr
    assert daemon.sim("costs")["writes"] == 0
    assert not daemon.socket.exists()


def test_a_machine_without_counters_stays_up_under_a_fleets_configuration(daemons):
    daemon = daemons("vm", config=f"[Sampling]\nMetrics=default dram_bandwidth\nEvents={MISSES}\n")
    description = daemon.call("Describe")
    assert description["domains"] == [] and description["notices"]
    assert daemon.read()["counts"] == []


@pytest.mark.parametrize("arguments", [["--frobnicate"], ["stray"], ["--root", "/"], ["--config="]])
def test_usage_errors(daemons, arguments):
    result = daemons(SMALL, start=False).run(*arguments)
    assert result.returncode == 2 and "--help" in result.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_stopping_disables_the_counters_and_ends_the_server(daemons, how):
    daemon = daemons(SMALL)
    server = daemon.server_pid()
    assert enabled(daemon) > 0
    assert stat.S_IMODE(daemon.socket.stat().st_mode) == 0o660
    assert stat.S_IMODE((daemon.runtime / "ledger").stat().st_mode) == 0o600

    daemon.stop(how)
    assert enabled(daemon) == 0
    assert not daemon.socket.exists() and not os.path.exists(f"/proc/{server}")


def test_a_second_daemon_names_the_first(daemons, scratch):
    first = daemons(SMALL)
    result = first.run()
    assert result.returncode == 1 and f"pid {first.process.pid}" in result.stderr
    assert first.run("--release").returncode == 1
    assert all(domain["state"] in ("counting", "idle") for domain in first.domains())

    # The machine's lock does not depend on the runtime directory.
    cpus = scratch / "root/sys/devices/system/cpu"
    cpus.mkdir(parents=True)
    (cpus / "online").write_text("0\n")
    owner = daemons(arguments=["--root", scratch / "root"])
    result = daemons(arguments=["--root", scratch / "root"], start=False).run()
    assert result.returncode == 1 and f"pid {owner.process.pid}" in result.stderr


def test_a_reload_keeps_the_totals_of_events_that_stay(daemons):
    daemon = daemons(SMALL, config=f"[Sampling]\nMetrics=none\nEvents=umc_mem_clk {MISSES}\n")
    wait_for(lambda: all(totals(daemon).values()))
    daemon.sim("freeze")
    before = totals(daemon)

    for access in "perf", "direct":
        text = f"[Sampling]\nMetrics=none\nAccess={access}\nEvents=l3_lookup_state.l3_hit {MISSES}\n"
        assert daemon.reload(text).returncode == 0
        wait_for(lambda: {event for event, _ in totals(daemon)} == {MISSES, "l3_lookup_state.l3_hit"})
        after = totals(daemon)
        assert {key: total for key, total in after.items() if key[0] == MISSES}.items() <= before.items()
        assert {d["access"] for d in daemon.domains("amd_l3")} == {"perf" if access == "perf" else "rdpmc"}
        assert enabled(daemon) == 4


def test_a_bad_reload_changes_nothing(daemons):
    daemon = daemons(SMALL)
    events = totals(daemon).keys()
    too_many = ",".join(f"amd_l3/event={n}/" for n in range(1, 8))

    for line in "Access=perf\nInterval=soon", f"Access=perf\nEvents={{{too_many}}}":
        assert daemon.reload(f"[Sampling]\n{line}\n").returncode == 1
        assert totals(daemon).keys() == events
        assert {d["access"] for d in daemon.domains("amd_l3")} == {"rdpmc"}
    assert daemon.log().count(f"{daemon.config}:3") == 2


def test_a_reload_ends_only_the_watch_that_no_longer_fits(daemons):
    daemon = daemons(SMALL, config="[Sampling]\nMetrics=none\n")
    with daemon.connect() as loser, daemon.connect() as bystander:
        loser.call("Watch", more=True, events=["umc_act_cmd.all"], intervalUSec=50000)
        bystander.call("Begin", events=["l3_lookup_state.l3_hit"])
        assert daemon.reload("[Sampling]\n").returncode == 0

        with pytest.raises(VarlinkError, match="Conflict"):
            for _ in range(1000):
                loser.receive()
        assert all(count["rate"] > 0 for count in bystander.call("Lap")["sample"]["counts"])


def test_a_crashed_server_is_restarted_while_counting_goes_on(daemons):
    daemon = daemons(SMALL)
    usual = enabled(daemon)
    with daemon.connect() as watcher:
        watcher.call("Begin", events=["l3_lookup_state.l3_hit"])
        assert enabled(daemon) == usual + 2
        first = daemon.server_pid()
        os.kill(first, signal.SIGKILL)
        wait_for(lambda: daemon.server_pid() not in (None, first))

    counts = daemon.read()["counts"]
    assert counts and all(count["enabledUSec"] == count["runningUSec"] > 0 for count in counts)
    assert enabled(daemon) == usual


def test_a_damaged_ledger_is_set_aside(daemons):
    daemon = daemons(SMALL)
    daemon.stop()
    (daemon.runtime / "ledger").write_bytes(b"not a ledger")

    assert daemon.start().read()["counts"]
    assert "damaged" in daemon.log()
    assert (daemon.runtime / "ledger.old").read_bytes() == b"not a ledger"


def test_rates_are_there_at_once_after_a_crash(daemons):
    daemon = daemons(SMALL, config="[Sampling]\nInterval=1h\n")
    daemon.stop(signal.SIGKILL)
    daemon.start()
    wait_for(lambda: all("rate" in count for count in daemon.read()["counts"]))


def test_a_metric_that_this_cpu_lacks_is_left_out_with_a_notice(daemons):
    daemon = daemons("ryzen", config="[Sampling]\nMetrics=default dram_remote_share\n")
    assert "dram_remote_share" in daemon.ctl("status").stdout
    assert "dram_bandwidth" in {row["name"] for row in daemon.read()["metrics"]}

    assert daemon.reload("").returncode == 0
    assert daemon.call("Describe")["notices"] == []


def test_the_log_tells_of_another_user(daemons):
    daemon = daemons(SMALL + ",speed=20")
    daemon.sim("take", "amd_l3", 1, "all")
    wait_for(lambda: "amd_l3 1 is busy" in daemon.log())
    daemon.sim("leave", "amd_l3", 1, "all")
    wait_for(lambda: "amd_l3 1 is counting again" in daemon.log())


def test_a_pause_outlasts_a_restart(daemons):
    daemon = daemons(SMALL)
    daemon.call("Pause")
    daemon.stop(signal.SIGKILL)
    assert {domain["state"] for domain in daemon.start().domains()} == {"paused"}
    assert enabled(daemon) == 0

    daemon.call("Resume")
    wait_for(lambda: enabled(daemon) > 0)


def test_readiness_and_the_watchdog_need_the_server(daemons, scratch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(scratch / "notify"))
        manager.settimeout(30)
        environment = {**os.environ, "NOTIFY_SOCKET": str(scratch / "notify"), "WATCHDOG_USEC": "300000"}
        daemon = daemons(SMALL, start=False).start(env=environment)
        assert manager.recv(1000).startswith(b"READY=1\nSTATUS=Simulated")
        assert manager.recv(1000).startswith(b"WATCHDOG=1")

        os.kill(daemon.server_pid(), signal.SIGSTOP)
        manager.settimeout(1)
        try:
            with pytest.raises(TimeoutError):
                for _ in range(20):
                    manager.recv(1000)
        finally:
            os.kill(daemon.server_pid(), signal.SIGCONT)


def test_version():
    output = subprocess.run([BUILD / "uncored", "--version"], capture_output=True, text=True, check=True)
    assert output.stdout.startswith("uncored 0.")
