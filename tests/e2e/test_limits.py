"""Clients that ask too much, or never listen."""

import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress

import pytest
from clients import (ALICE, BOB, HITS, QUIET, SMALL, as_user, connect_as, count_descriptors, cpu_seconds,
                     heap_kib, is_sanitized, need_descriptors, refusal, start_with_group, status, watch)
from harness import BUILD, VarlinkError, needs_root, wait_for

HOUR = 3600_000_000


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield stack.enter_context


def encode(method, **parameters):
    return json.dumps({"method": f"io.uncored.{method}", "parameters": parameters})


def succeeds(function, *arguments, **parameters):
    with suppress(VarlinkError):
        return function(*arguments, **parameters)


def is_served(daemon, user):
    with connect_as(daemon, user) as client, suppress(OSError):
        return succeeds(client.call, "Describe")


def test_a_call_past_a_limit_is_refused_with_that_limit(daemons):
    daemon = daemons("vm")
    call = encode("Describe").encode()
    with daemon.connect() as client:
        client.socket.sendall(call.ljust(131072) + b"\0")
        client.send("List", pattern='\\"[' * 50)
        assert client.receive()["cpu"] and client.receive()["events"] == []

    for message, limit in [
        (call.ljust(131073) + b"\0", "131072 bytes"),
        (b" " * 5_000_000, "131072 bytes"),
        (b"[" * 17 + b"]" * 17 + b"\0", "16 deep"),
        (encode("Read", events=["a"] * 5000).encode() + b"\0", "4096 values"),
    ]:
        with daemon.connect() as client:
            client.socket.sendall(message)
            name, text = refusal(client.receive)
            assert name == "LimitExceeded" and limit in text
            with pytest.raises(EOFError):
                client.receive()


def test_a_user_has_only_so_many_connections_and_watches(daemons, keep):
    need_descriptors(4096)
    daemon = start_with_group(daemons, SMALL, config=QUIET)
    with as_user(ALICE):
        clients = [keep(daemon.connect()) for _ in range(2049)]
    assert refusal(clients.pop().call, "Describe") == ("LimitExceeded", "a user can have 2048 connections")
    assert is_served(daemon, BOB) and daemon.call("Describe")

    for client in clients[:1024]:
        client.send("Watch", more=True, events=[HITS], intervalUSec=HOUR)
    assert all(client.receive()["sample"]["counts"] for client in clients[:1024])
    name, message = refusal(clients[-1].call, "Begin")
    assert name == "LimitExceeded" and "1024 watches" in message
    assert keep(connect_as(daemon, BOB)).call("Begin")

    clients[0].close()
    wait_for(lambda: succeeds(clients[-1].call, "Begin"), "the watch's place")
    wait_for(lambda: is_served(daemon, ALICE), "the connection's place")


def test_users_leave_intervals_and_events_for_others(daemons, keep):
    daemon = start_with_group(daemons, SMALL, config=QUIET)

    def start(user, **parameters):
        return watch(keep(connect_as(daemon, user)), **parameters)

    for user in range(3):
        for n in range(16):
            start(ALICE + user, intervalUSec=HOUR - (user * 16 + n) * 10_000)
    assert "16 different intervals" in refusal(start, ALICE, intervalUSec=HOUR - 200_000)[1]
    assert "48 different intervals" in refusal(start, ALICE + 3, intervalUSec=10**6)[1]
    assert start(ALICE, events=[HITS], intervalUSec=HOUR) and start(0, intervalUSec=10**6)

    for n in range(4):
        start(BOB, events=[HITS] * (1000 + n), intervalUSec=HOUR - 200_000)
    assert "4096 events" in refusal(start, BOB, events=[HITS] * 100, intervalUSec=HOUR - 200_000)[1]
    assert start(BOB, events=[HITS] * 1000, intervalUSec=HOUR - 200_000)
    assert refusal(start, 0, events=[HITS] * 1025)[0] == "LimitExceeded"


def test_root_can_connect_when_users_have_taken_every_descriptor(daemons, keep):
    daemon = start_with_group(daemons, SMALL, descriptors=256)
    with as_user(ALICE):
        crowd = [keep(daemon.connect()) for _ in range(300)]
    assert refusal(crowd[-1].receive)[0] == "LimitExceeded"
    for _ in range(50):
        assert keep(daemon.connect()).call("Read")["sample"]["counts"]


def test_running_out_of_descriptors_neither_spins_nor_lasts(daemons, keep):
    daemon = daemons(SMALL)
    server = daemon.server_pid()
    ids = {"user": "Uid", "group": "Gid"} if os.geteuid() == 0 else {}
    owner = {key: int(status(server)[field].split()[0]) for key, field in ids.items()}

    def limit(n):
        subprocess.run(["prlimit", f"--pid={server}", f"--nofile={n}:"], check=True, **owner)

    limit(3)
    client = keep(daemon.connect())
    before = cpu_seconds(server)
    time.sleep(0.5)
    assert cpu_seconds(server) - before < 0.05
    limit(100)
    assert client.call("Describe")


def test_idle_slow_and_deaf_clients_cost_little_and_delay_nobody(daemons, keep):
    daemon = daemons("genoa")
    server = daemon.server_pid()
    daemon.read()
    heap = heap_kib(server)

    for _ in range(20):
        keep(daemon.connect())
        keep(daemon.connect()).socket.sendall(b'{"method":"io.unc')
        for half_close in False, True:
            deaf = keep(daemon.connect())
            deaf.socket.setblocking(False)
            deaf.socket.send((encode("Read").encode() + b"\0") * 10_000)
            if half_close:
                deaf.socket.shutdown(socket.SHUT_WR)
        keep(daemon.connect()).send("Watch", more=True, intervalUSec=100_000)
    assert daemon.read()["counts"]

    def is_calm():
        before = cpu_seconds(server)
        time.sleep(0.3)
        return cpu_seconds(server) - before < 0.03

    wait_for(is_calm, "the server to calm down")
    assert is_sanitized(server) or heap_kib(server) - heap < 16_000

    deaf.socket.settimeout(30)
    assert all(deaf.receive()["sample"]["counts"] for _ in range(20))


def test_what_a_user_leaves_unread_is_bounded(daemons, keep):
    daemon = start_with_group(daemons, SMALL)
    with as_user(ALICE):
        hoarders = [keep(daemon.connect()) for _ in range(560)]
    for client in hoarders:
        client.socket.sendall(b" " * 130_000)

    def refused():
        for client in hoarders:
            client.socket.setblocking(False)
            with suppress(BlockingIOError):
                return client.socket.recv(4096)

    assert b"67108864 bytes" in wait_for(refused, "a refusal")
    assert keep(connect_as(daemon, BOB)).call("Read")
    for client in hoarders:
        client.close()
    wait_for(lambda: succeeds(keep(connect_as(daemon, ALICE)).call, "List"), "the quota to come back")


def test_a_pipelining_client_takes_turns_with_others(daemons, keep):
    daemon = daemons("vm")
    flooder, other = keep(daemon.connect()), keep(daemon.connect())
    burst = b'{"method":"io.uncored.Describe","oneway":true}\0' * 10_000
    done = threading.Event()

    def flood():
        while not done.is_set():
            flooder.socket.sendall(burst)

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        assert all(other.call("Describe") for _ in range(20))
    finally:
        done.set()
        thread.join()


@needs_root
def test_descriptors_that_clients_send_are_not_kept(daemons, keep):
    daemon = daemons("vm")
    client = keep(daemon.connect())
    client.call("Describe")
    before = count_descriptors(daemon.server_pid())
    with open(os.devnull) as null:
        for _ in range(20):
            socket.send_fds(client.socket, [encode("Describe").encode() + b"\0"], [null.fileno()] * 5)
            client.receive()
    client.close()
    wait_for(lambda: count_descriptors(daemon.server_pid()) < before, "the descriptors to close")


@needs_root
@pytest.mark.slow
def test_load_leaves_memory_and_descriptors_flat_and_misses_no_tick(daemons, keep):
    """UNCORED_LOAD_REQUESTS=1000000 is the full size."""
    requests = int(os.environ.get("UNCORED_LOAD_REQUESTS", 20_000))
    need_descriptors(2048)
    daemon = daemons(SMALL)
    server = daemon.server_pid()
    calls = [encode("Read"), encode("Read", maxAgeUSec=0), encode("Describe"), encode("Metrics"),
             encode("Read", metrics=["l3_misses"], summary=True)]
    watcher = keep(daemon.connect())
    ticks = [watch(watcher, metrics=["l3_misses"], summary=True, intervalUSec=500_000)]
    descriptors = count_descriptors(server)

    def load(n):
        command = [BUILD / "tests/varlink-load", daemon.socket, "1000", str(n), *calls]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            while process.poll() is None:
                ticks.append(watcher.receive()["sample"])
            result = json.load(process.stdout)
        assert result["answered"] == n
        wait_for(lambda: count_descriptors(server) <= descriptors, "the connections to close")
        print(result, "heap", heap_kib(server), "KiB")
        return heap_kib(server)

    warm = load(5000)
    assert load(requests) - warm < 512 or is_sanitized(server)
    assert not any("lost" in tick for tick in ticks)
    times = [tick["monotonicUSec"] for tick in ticks[1:]]
    assert round((times[-1] - times[0]) / 500_000) == len(times) - 1
