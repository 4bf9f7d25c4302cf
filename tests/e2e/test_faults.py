"""Faults that need real threads and processes, on simulated machines."""

import signal
import subprocess

import pytest
from harness import BUILD, PATIENCE, wait_for

SMALL = "genoa,caches=2,cores=2,threads=1,channels=2"
# Traffic stands still until a test lets it run, so that totals can be compared exactly.
STILL = SMALL + ",freeze=on"
EVENTS = {
    "amd_l3/event=0x4,umask=0x1/": 0x104,
    "amd_df/event=0x1f,umask=0x7fe/": 0x700FE1F,
    "amd_umc/event=0xa,rdwrmask=1/": 0x10A,
}
CONFIG = "[Sampling]\nInterval=100ms\nMetrics=none\nEvents=" + " ".join(EVENTS) + "\n"


def totals(daemon, field="total"):
    return {(count["unit"], count["domain"]): count[field] for count in daemon.read()["counts"]}


def truth(daemon):
    found = {}
    for event, config in EVENTS.items():
        unit = event.split("/")[0]
        found |= {(unit, int(id)): n for id, n in daemon.sim("count", unit, config)["domains"].items()}
    return found


def domain(daemon, unit, id):
    return next(found for found in daemon.domains(unit) if found["id"] == id)


def enabled(daemon):
    banks = daemon.sim("registers")
    return {(bank["unit"], bank["id"]): bank["enabled"] for bank in banks if bank["enabled"]}


def wait_until_counting(daemon):
    wait_for(lambda: all(found["state"] == "counting" for found in daemon.domains()), "all to count")


def wait_for_growth(daemon, keys=None):
    before = totals(daemon)

    def grown():
        now = totals(daemon)
        return all(now[key] > before[key] for key in keys or before)

    wait_for(grown, "the totals to grow")


class Exactly:
    """Lets traffic run inside the block, and then expects every total to have grown by the truth."""

    def __init__(self, daemon):
        self.daemon = daemon

    def __enter__(self):
        wait_until_counting(self.daemon)
        self.before = truth(self.daemon)
        self.daemon.sim("unfreeze")

    def __exit__(self, failure, *_):
        if failure:
            return
        self.daemon.sim("freeze")
        expected = {key: n - self.before[key] for key, n in truth(self.daemon).items()}
        assert all(expected.values())
        wait_for(lambda: all(n >= expected[key] for key, n in totals(self.daemon).items()), f"{expected}")
        assert totals(self.daemon) == expected
        assert self.daemon.sim("costs")["trespasses"] == 0


def test_a_hung_read_leaves_other_domains_fresh(daemons):
    daemon = daemons(STILL, config=CONFIG)
    with Exactly(daemon):
        daemon.sim("hang", "amd_l3", 3)
        try:
            wait_for(lambda: daemon.sim("registers", "amd_l3")[3]["hung_threads"], "the read to hang")
            stuck = totals(daemon)["amd_l3", 3]
            wait_for_growth(daemon, [("amd_l3", 0), ("amd_l3", 2), ("amd_df", 1), ("amd_umc", 101)])
            assert totals(daemon)["amd_l3", 3] == stuck
            wait_for(lambda: "stale" in daemon.ctl("topology").stdout, "the domain to be shown as stale")
        finally:
            daemon.sim("hang", "amd_l3", 3, "off")


def test_rdpmc_is_withdrawn(daemons):
    daemon = daemons(STILL, config=CONFIG)
    with Exactly(daemon):
        wait_for(lambda: domain(daemon, "amd_l3", 2)["access"] == "rdpmc", "rdpmc")
        daemon.sim("rdpmc", "off")
        wait_for(lambda: {found["access"] for found in daemon.domains()} == {"msr"}, "the MSR device")


def test_a_cpuset_counts_every_socket(daemons):
    daemon = daemons(STILL + ",cpuset=0-1", config=CONFIG)
    with Exactly(daemon):
        wait_for_growth(daemon)
    assert not any(cpu["rdpmc"] for cpu in daemon.sim("costs")["cpus"][2:])


def test_isolated_cpus_are_never_woken(daemons):
    daemon = daemons(SMALL + ",isolate=2-3,nohz_full=4", config=CONFIG)
    wait_for(lambda: domain(daemon, "amd_l3", 1)["state"] == "isolated", "the domain to be isolated")
    wait_for_growth(daemon, [("amd_df", 1), ("amd_l3", 2)])
    daemon.stop()
    assert [cpu["touches"] for cpu in daemon.sim("costs")["cpus"][2:5]] == [0, 0, 0]


@pytest.mark.parametrize("access", ["direct", "perf"])
def test_hotplug_loses_no_count(daemons, access):
    daemon = daemons(STILL, config=CONFIG + f"Access={access}\n")
    with Exactly(daemon):
        for leaving, heir in (4, 5), (5, 4), (0, 1):
            daemon.sim("offline", leaving)
            wait_for(lambda: domain(daemon, "amd_df", leaving // 4)["owner"] == heir, "the new owner")
            daemon.sim("online", leaving)
            wait_for(lambda: leaving in domain(daemon, "amd_df", leaving // 4)["cpus"], "the CPU's return")


def test_a_socket_leaves_and_returns(daemons):
    daemon = daemons(SMALL, config=CONFIG)
    wait_until_counting(daemon)
    daemon.sim("offline", "4-7")
    wait_for(lambda: domain(daemon, "amd_umc", 101)["state"] == "offline", "the domain to be offline")
    daemon.sim("online", "4-7")
    wait_until_counting(daemon)
    wait_for_growth(daemon)
    assert totals(daemon, "runningUSec")["amd_df", 1] < totals(daemon, "runningUSec")["amd_df", 0]


def test_suspend_reprograms_the_counters(daemons):
    daemon = daemons(SMALL, config=CONFIG)
    wait_until_counting(daemon)
    before = enabled(daemon)
    daemon.sim("suspend")
    wait_for(lambda: enabled(daemon) == before, "the counters to be programmed again")
    wait_for_growth(daemon)


def test_a_restart_after_kill_9_adopts_its_counters(daemons):
    daemon = daemons(STILL, config=CONFIG.replace("100ms", "10ms"))
    with Exactly(daemon):
        before = enabled(daemon)
        for _ in range(5):
            daemon.stop(signal.SIGKILL)
            assert enabled(daemon) == before
            daemon.start()
            wait_for_growth(daemon)
    daemon.stop()
    assert enabled(daemon) == {}


def test_release_disables_only_what_a_dead_daemon_left(daemons):
    daemon = daemons(SMALL + ",take=amd_l3:0:5", config=CONFIG)
    wait_until_counting(daemon)
    daemon.stop(signal.SIGKILL)
    daemon.sim("take", "amd_df", 1, 15)
    assert len(enabled(daemon)) == 10
    subprocess.run([*daemon.command, "--release"], check=True, timeout=PATIENCE)
    assert enabled(daemon) == {("amd_l3", 0): [5], ("amd_df", 1): [15]}


def test_a_second_daemon_leaves_the_first_ones_machine_alone(daemons):
    daemon = daemons(STILL, config=CONFIG)
    with Exactly(daemon):
        command = [BUILD / "uncored", "--config", daemon.config, "--runtime-dir", daemon.runtime]
        second = subprocess.run([*command, "--simulate", "ryzen"], capture_output=True, timeout=PATIENCE)
        assert second.returncode == 1
        assert str(daemon.process.pid) in second.stderr.decode()


def test_a_damaged_ledger_is_set_aside(daemons):
    daemon = daemons(SMALL, config=CONFIG)
    daemon.stop()
    with (daemon.runtime / "ledger").open("r+b") as ledger:
        ledger.write(b"garbage!")
    daemon.start()
    wait_for_growth(daemon)
    assert (daemon.runtime / "ledger.old").exists()
    assert "ledger" in daemon.log()
