"""Exact counts by each kind of access, and what a sample costs. Taint and lockdown last until reboot, so the
first test has to stay first and the last ones last."""

import json
import re

import pytest
from guest import DOMAINS, EVENTS, PARAMETERS, SOCKET, counts_after, settle

LOCK_DOWN = "cd /sys/kernel/security; grep -F '[integrity]' lockdown || echo integrity >lockdown"


def test_perf_access_agrees_with_perf_stat_and_leaves_the_kernel_untainted(guest):
    guest.start("Access=perf", access="perf")
    rows = guest.perf_stat(EVENTS.values(), f"echo 1000 >{PARAMETERS}/tick")
    assert [count for _, _, count in rows] == list(counts_after(1000).values())
    guest.expect_ticks(1000)
    guest.run("systemctl stop uncored")
    assert not guest.tainted_by_msr_writes()


@pytest.mark.parametrize("access", ["rdpmc", "msr"])
def test_direct_access_agrees_with_the_registers_and_with_perf_stat_beside_it(guest, access):
    guest.allow_rdpmc(access == "rdpmc")
    guest.start(access=access)
    # The top counter of each domain, with the enable bit and the L3's default masks.
    ours = {(unit, domain, 15): 0x400007 for unit, domain in DOMAINS[:2]}
    ours |= {(unit, domain, 5): 0x300C0000040FF04 for unit, domain in DOMAINS[2:]}
    assert guest.enabled_counters() == ours
    guest.tick(123457)
    guest.expect_ticks(123457)

    rows = guest.perf_stat(EVENTS.values(), f"echo 1000 >{PARAMETERS}/tick")
    assert [count for _, _, count in rows] == list(counts_after(1000).values())
    guest.expect_ticks(124457)
    assert guest.enabled_counters() == ours
    assert guest.tainted_by_msr_writes()


def test_no_configuration_is_needed(guest):
    guest.run("systemctl start uncored")
    settle(lambda: guest.domains("state")["amd_l3", 3], "counting")
    guest.tick(1000)

    def accesses():
        metrics = guest.sample()["metrics"]
        return [m.get("total") for m in metrics if m["name"] == "l3_accesses" and "package" not in m]

    settle(accesses, [1000 * 4 * (1 + 2 + 3 + 4)])
    assert not guest.sample()["simulated"]


def test_withdrawing_rdpmc_loses_nothing(guest):
    guest.allow_rdpmc(True)
    guest.start(access="rdpmc")
    processes = guest.processes()
    guest.tick(1000)
    guest.allow_rdpmc(False)
    guest.tick(500)
    guest.expect_counting("msr")
    guest.expect_ticks(1500)
    assert guest.processes() == processes


def test_varlinkctl(guest):
    guest.start()
    guest.tick(1000)
    assert "io.uncored" in guest.run(f"varlinkctl info {SOCKET}")
    for interface, method in [("io.uncored", "Watch"), ("org.varlink.service", "GetInfo")]:
        call = f"""varlinkctl call {SOCKET} org.varlink.service.GetInterfaceDescription"""
        text = json.loads(guest.run(f"""{call} '{{"interface": "{interface}"}}'"""))["description"]
        guest.write("/run/interface", text)
        guest.run("varlinkctl validate-idl /run/interface")
        assert f"method {method}(" in guest.run(f"varlinkctl introspect {SOCKET} {interface}")

    reply = guest.run(f"""varlinkctl call {SOCKET} io.uncored.Read '{{"maxAgeUSec": 0}}'""")
    counts = json.loads(reply)["sample"]["counts"]
    assert {(c["unit"], c["domain"]): c["total"] for c in counts} == counts_after(1000)

    stream = guest.run(f"""varlinkctl call --more {SOCKET} io.uncored.Watch '{{"intervalUSec": 100000}}' """
                       "2>/dev/null | head -n3")
    sequences = [json.loads(line.strip("\x1e"))["sample"]["sequence"] for line in stream.split("\n")]
    assert len(sequences) == 3 and sequences == sorted(set(sequences))


@pytest.mark.parametrize("access, most", [("rdpmc", 0.1), ("msr", 1.1)])
def test_system_calls_and_cross_cpu_calls_at_100_hz(guest, access, most):
    guest.allow_rdpmc(access == "rdpmc")
    more = "Events=amd_df/event=8/ amd_df/event=9/ amd_df/event=10/ amd_l3/event=5/ amd_l3/event=6/"
    guest.start("Interval=10ms", more, access=access)
    counters, owners = len(guest.enabled_counters()), len(set(guest.domains("owner").values()))
    events = "syscalls:sys_enter_pread64,syscalls:sys_enter_pwrite64,csd:csd_queue_cpu,duration_time"
    rows = guest.run(f"perf stat -x';' -e {events} -p {guest.processes()[0]} -- sleep 5")
    reads, writes, queued, nanoseconds = map(int, re.findall(r"^(\d+);", rows, re.MULTILINE))
    remote = guest.run("""
        cd /sys/kernel/tracing
        echo >trace; echo csd:csd_queue_cpu >set_event; sleep 2
        taskset 1 rdmsr -p 7 0xc0010240 >/dev/null; echo >set_event
        grep 'func=.*msr' trace""")
    ticks = nanoseconds / 1e7
    print(f"{access}: {counters} counters, {owners} owners; in each 10 ms, {reads / ticks:.2f} MSR system "
          f"calls ({reads / ticks / counters:.3f} a counter), {queued / ticks:.2f} cross-CPU calls")
    assert writes == 0
    # The one remote access is the test's own, which shows that the trace sees them.
    assert [line.split("-")[0].strip() for line in remote.splitlines()] == ["rdmsr"]
    assert 0 < reads <= most * counters * (ticks + 20)


def test_lockdown_while_counting_directly(guest):
    guest.start()
    guest.tick(1000)
    guest.expect_ticks(1000)
    guest.run(LOCK_DOWN)
    guest.tick(1000)
    guest.expect_ticks(2000)
    # Nothing can disable those counters now, so the registers are cleared as by a loss of power.
    guest.run("systemctl stop uncored; rtcwake -m mem -s 2")


def test_under_lockdown_the_default_daemon_counts_through_perf(guest):
    guest.run(LOCK_DOWN)
    guest.start(access="perf")
    assert "lockdown" in guest.run("uncorectl status").lower()
    rows = guest.perf_stat(EVENTS.values(), f"echo 1000 >{PARAMETERS}/tick")
    assert [count for _, _, count in rows] == list(counts_after(1000).values())
    guest.expect_ticks(1000)
