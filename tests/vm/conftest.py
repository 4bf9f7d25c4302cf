import pytest

pytest.register_assert_rewrite("guest")

from guest import PARAMETERS, Guest  # noqa: E402

RESET = f"""
systemctl stop uncored uncored-textfile.timer
rm -rf /run/uncored /etc/uncored/uncored.conf.d/*
if [ -n "$(find /run/systemd/system -name test.conf -print -delete)" ]; then systemctl daemon-reload; fi
systemctl reset-failed
for cpu in /sys/devices/system/cpu/cpu[1-7]; do echo 1 >$cpu/online; done
echo 0 >{PARAMETERS}/rdpmc
"""


@pytest.fixture(scope="module")
def booted(request, tmp_path_factory):
    """Each file has a guest of its own, with the package installed."""
    guest = Guest(tmp_path_factory.mktemp("guest"), getattr(request.module, "KERNEL_ARGUMENTS", ""))
    try:
        guest.await_boot()
        guest.run("dpkg -i /rig/uncored.deb")
        yield guest
    finally:
        guest.close()


@pytest.fixture
def guest(booted):
    """The guest with the daemon stopped and its totals gone. No test may leave a counter enabled."""
    booted.run("journalctl -q -n0 --cursor-file=/run/cursor")
    yield booted
    try:
        booted.run(RESET)
        assert booted.enabled_counters() == {}
    finally:
        print(booted.run("journalctl -q -n60 -o short-monotonic --cursor-file=/run/cursor"))
