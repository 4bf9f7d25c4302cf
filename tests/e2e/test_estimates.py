"""Rates of events that take turns, over windows no longer than a turn."""

import pytest
from harness import PATIENCE


@pytest.mark.parametrize("machine", ["milan", "milan,channels=4"])
def test_a_window_of_one_turn_has_a_rate(daemons, machine):
    daemon = daemons(f"{machine},caches=1,cores=1,traffic=steady", config="[Sampling]\nInterval=100ms\n")
    true_rate = (daemon.sim("truth", 10**7)["dram_bytes"] - daemon.sim("truth", 0)["dram_bytes"]) / 10

    with daemon.connect() as watcher:
        watcher.send("Watch", more=True, metrics=["dram_bandwidth"])
        for _ in range(PATIENCE * 10):
            sample = watcher.receive()["sample"]
            if "value" in sample["metrics"][0] and min(row["coverage"] for row in sample["metrics"]) < 0.01:
                break
        else:
            pytest.fail("no window had a rate while a channel sat out")

    assert sample["metrics"][0]["value"] == pytest.approx(true_rate, rel=0.01)
    assert sample["metrics"][0]["coverage"] == pytest.approx(0.5, abs=0.05)
