"""Two caches have one isolated CPU each, the second or the first, and the last cache has nothing else."""

from guest import DOMAINS, counts_after, settle

KERNEL_ARGUMENTS = "isolcpus=1,4,6 nohz_full=7"
ISOLATED = (1, 4, 6, 7)


def disturbances(guest):
    """What the daemon does to isolated CPUs in two seconds of being read."""
    on_isolated = " || ".join(f"target_cpu == {cpu}" for cpu in ISOLATED)
    trace = guest.run(f"""
        cd /sys/kernel/tracing
        echo >trace
        ls /proc/{guest.processes()[0]}/task >set_event_pid
        echo '{on_isolated}' >events/sched/sched_wakeup/filter
        echo '{on_isolated.replace("target_", "")}' >events/csd/csd_queue_cpu/filter
        echo sched:sched_wakeup csd:csd_queue_cpu >set_event
        uncorectl watch --count 2 >/dev/null
        echo >set_event
        cat trace""")
    return [line for line in trace.splitlines() if not line.startswith("#")]


def test_isolated_cpus_are_left_alone_unless_allowed(guest):
    guest.configure()
    guest.run("systemctl start uncored")
    settle(lambda: guest.domains("state"), dict.fromkeys(DOMAINS, "counting") | {("amd_l3", 3): "isolated"})
    assert list(guest.domains("owner").values()) == [0, 5, 0, 2, 5, None]
    assert disturbances(guest) == []
    guest.tick(1000)
    settle(lambda: {d: total for d, total in guest.totals().items() if total},
           {d: counts_after(1000)[d] for d in DOMAINS[:-1]})

    guest.configure("IsolatedCPUs=use")
    guest.run("systemctl reload uncored")
    guest.expect_counting("msr")
    assert disturbances(guest) != []
    guest.tick(500)
    settle(guest.totals, counts_after(1500) | {("amd_l3", 3): counts_after(500)["amd_l3", 3]})
