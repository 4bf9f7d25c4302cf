"""Users' files in catalog.d, in our format and in perf's."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import SOURCE, VarlinkError
from rigs import this_kernel

SMALL = ",sockets=1,caches=1,cores=2"
QUIET = "[Sampling]\nMetrics=none\n"


def with_files(daemons, machine, files, config=QUIET):
    daemon = daemons(machine, config=config, start=False)
    (daemon.directory / "catalog.d").mkdir()
    for name, content in files.items():
        text = content if isinstance(content, (str, bytes)) else json.dumps(content)
        (daemon.directory / "catalog.d" / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return daemon


def listing(daemon):
    reply = daemon.call("List")
    return ({entry["name"]: entry for entry in reply[kind]} for kind in ("events", "metrics"))


def own(**section):
    return {"version": 1, "sections": [section]}


def event(**keys):
    return own(unit="amd_df", events=[{"name": "e", "fields": {"event": 1}, **keys}])


def metric(**keys):
    return own(metrics=[{"name": "m", **keys}])


def measure(daemon, metrics):
    """The machine's row of each metric, and the growth of the truth meanwhile."""
    daemon.sim("freeze")
    with daemon.connect() as connection:
        connection.call("Begin", metrics=metrics)
        before = daemon.sim("truth")
        daemon.sim("unfreeze")
        daemon.sim("freeze")
        rows = [row for row in connection.call("Lap")["sample"]["metrics"] if "package" not in row]
    after = daemon.sim("truth")
    return rows, {key: after[key] - value for key, value in before.items() if isinstance(value, int)}


def test_the_manuals_examples(daemons):
    blocks = re.findall(r"```json\n(.*?)```", (SOURCE / "docs" / "catalog.md").read_text(), re.DOTALL)
    files = {f"{i}.json": block for i, block in enumerate(blocks)}
    daemon = with_files(daemons, "turin,model=0x31" + SMALL, files).start()

    events, metrics = listing(daemon)
    assert events["l3_lookups.hit"]["encoding"] == "amd_l3/event=0x4,umask=0xfe/"
    assert events["l3_lookups.hit"]["description"] == "Look-ups that hit."
    assert events["local_socket_inbound_data_beats_link_0"]["encoding"] == "amd_df/event=0xd5f,umask=0xf3f/"
    assert metrics["l3_hit_ratio"]["default"] and "caveat" not in metrics["dram_bandwidth"]

    (ratio,), truth = measure(daemon, ["l3_hit_ratio"])
    assert ratio["value"] == pytest.approx(1 - truth["l3_misses"] / truth["l3_accesses"], rel=1e-6)


def test_overrides_reach_the_metrics_built_on_them(daemons):
    swapped = own(unit="amd_umc",
                  events=[{"name": "UMC_CAS_CMD.RD", "fields": {"event": 10, "rdwrmask": 2}}],
                  metrics=[{"name": "dram_write_bandwidth", "formula": "128 * umc_cas_cmd.wr"}])
    daemon = with_files(daemons, "ryzen", {"a.json": swapped}).start()
    (total,), truth = measure(daemon, ["dram_bandwidth"])
    assert (total["measure"], total["volume"]) == ("bytes/s", 3 * truth["dram_write_bytes"])


def test_as_people_save_it(daemons):
    text = ('\ufeff# mine\r\n{"Version": "1", /* "x": [\r\n */ "SECTIONS": [{"Unit": "AMD_DF", // fabric\r\n'
            '\t"events": [{"Name": "Mine", "Description": "a // b, ] \\" #\\n\\u001b[2J",\r\n'
            '"caveat": null, "Fields": {"Event": 31, "UMask": " 0x7FE ",},},],},],}')
    others = {"empty.json": "", "b.json.bak": "nonsense", "metricgroups.json": {"a": "b"}}
    events, _ = listing(with_files(daemons, "ryzen", {"a.JSON": text, **others}).start())
    assert events["mine"]["encoding"] == "amd_df/event=0x1f,umask=0x7fe/"
    assert events["mine"]["description"] == 'a // b, ] " # ?[2J'


PERF_METRICS = [
    {"MetricName": "reads", "MetricExpr": "(cas.rd * 64) / 1e6 / duration_time", "ScaleUnit": "1MB/s"},
    {"MetricName": "read_volume", "MetricExpr": "cas.rd", "ScaleUnit": "6.103515625e-5MiB", "PerPkg": "1"},
    {"MetricName": "read_share", "MetricExpr": "d_ratio(cas.rd, umc_cas_cmd.all)", "ScaleUnit": "100%"},
    {"MetricName": "product", "MetricExpr": "cas.rd * cas.rd"},
    {"MetricName": "l3_misses", "MetricExpr": "cas.rd if #smt_on else 0"},
]
PERF_EVENTS = [
    {"EventName": "cas.rd", "EventCode": "0x0a", "RdWrMask": " 0x1 ", "PerPkg": "1", "Unit": "UMCPMC "},
    {"EventName": "timed", "EventCode": "0xac", "UMask": "0x3f", "EnAllCores": "0x1", "EnAllSlices": "0x1",
     "SliceId": "0x3", "ThreadMask": "0x3", "Unit": "L3PMC", "PublicDescription": "Time."},
    {"EventName": "STALLS", "EventCode": "0x1a0", "UMask": "0x01", "CounterMask": "6", "Counter": "0,1",
     "SampleAfterValue": "100003", "MSRValue": "0"},
    {"EventName": "port", "EventCode": "0x81f", "UMask": "0x7fe", "Unit": "DFPMC"},
    {"EventName": "dram_channel_data_controller_0", "EventCode": "0x07", "UMask": "0x38", "Unit": "DFPMC"},
    {"EventName": "xi_sys_fill_latency", "EventCode": "0x90", "Unit": "L3PMC"},
    {"EventName": "too_wide", "EventCode": "0x100", "Unit": "UMCPMC"},
    {"EventName": "vague", "EventCode": "0x0a", "RdWrMask": "reads", "Unit": "UMCPMC"},
    {"EventName": "filtered", "EventCode": "0xb7", "MSRValue": "0x10001"},
]


def test_perf_files(daemons):
    files = {"a.json": PERF_METRICS, "b.json": PERF_EVENTS}
    daemon = with_files(daemons, "genoa,channels=1" + SMALL, files).start()
    events, metrics = listing(daemon)
    assert events["timed"]["encoding"] == events["l3_xi_sampled_latency.all"]["encoding"]
    assert events["stalls"]["encoding"] == "core/event=0x1a0,umask=0x1,cmask=0x6/"
    assert "port" in events and "xi_sys_fill_latency" not in events
    assert not {"too_wide", "vague", "filtered", "dram_channel_data_controller_0"} & set(events)
    assert "product" not in metrics and metrics["l3_misses"]["formula"] == "l3_lookup_state.l3_miss"
    assert "a.json: product: left out" in daemon.log() and "b.json: left out 5 of 9" in daemon.log()

    (rate, volume, share), truth = measure(daemon, ["reads", "read_volume", "read_share"])
    assert (rate["measure"], rate["volume"]) == ("MB/s", pytest.approx(truth["dram_read_bytes"] / 1e6))
    assert volume["measure"] == "MiB/s" and volume["volume"] == pytest.approx(rate["volume"] / 1.048576)
    assert share["value"] == pytest.approx(truth["dram_read_bytes"] / truth["dram_bytes"])


def test_the_kernels_own_events_are_listed(daemons, scratch):
    tsc = Path("/sys/bus/event_source/devices/msr/events/tsc")
    if not tsc.exists():
        pytest.skip("needs the msr PMU")
    events, _ = listing(daemons(arguments=["--root", str(this_kernel(scratch / "root"))], config=QUIET))
    assert events["msr/tsc/"]["encoding"] == f"msr/{tsc.read_text().strip()}/"
    assert events["context-switches"]["encoding"] == "software/config=0x3/"


def test_no_other_metric_is_offered_for_one_that_this_machine_lacks(daemons):
    with pytest.raises(VarlinkError) as refused:
        daemons("genoa" + SMALL).call("Begin", metrics=["cxl_read_bandwidth"])
    assert "does not have" in str(refused.value) and "did you mean" not in str(refused.value)


def test_no_server_fabric_on_a_client(daemons):
    daemon = with_files(daemons, "ryzen", {"b.json": PERF_EVENTS}).start()
    with pytest.raises(VarlinkError, match="does not have the event 'port'"):
        daemon.call("Begin", events=["port"])


def test_perfs_wrong_link_event_is_not_taken(daemons):
    wrong = [{"EventName": "UNC_Q_RxL_FLITS_G1.DRS_DATA", "EventCode": "0x2", "UMask": "0x8", "Unit": "QPI"},
             {"EventName": "UNC_Q_OTHER", "EventCode": "0x2", "ExtSel": "1", "Unit": "QPI LL"}]
    events, _ = listing(with_files(daemons, "broadwell", {"a.json": wrong}).start())
    assert events["unc_q_rxl_flits_g1.drs_data"]["encoding"] == "uncore_qpi/event=0x102,umask=0x8/"
    assert events["unc_q_other"]["encoding"] == "uncore_qpi/event=0x102/"


WIDE = {"name": "e<a>_<b>", "for": {"a": "0-31", "b": "0-31"}, "fields": {"event": 1}}
CHAIN = [{"name": f"m{i}", "formula": f"m{i + 1}"} for i in range(20)]
REFUSALS = [
    ('{"version": 1,\n/* \n */ "sections": [}', r"a\.json:3:\d+: "),
    ('{"version": 1, "version": 1}', "duplicate"),
    ("{\n/* never", r"a\.json:2: the comment never ends"),
    ("[" * 100000, "nested more than 16 deep"),
    (" " * 5_000_000, "larger than the limit"),
    ('{"version": 1}'.encode("utf-16"), "save it as UTF-8"),
    ({"sections": []}, 'expected "version": 1'),
    ({"version": 2, "novelty": 1}, "has version 2"),
    ([{"name": "e"}], r"\[0\]: expected perf's"),
    ({"version": 1, "cpus": {"x": {"model": "5-1"}}}, "cpus.x: '5-1': expected a number or a range"),
    (own(cpus="zen44"), r"sections\[0\]: no file defines the CPUs 'zen44'; did you mean 'zen4'"),
    (own(events=[]), 'needs a "unit"'),
    (event(descripton=""), r"sections\[0\]\.events\[0\] \(e\): unknown key.*did you mean 'description'"),
    (event(description=1), '"description" must be a string'),
    (event(name='=HYPERLINK("x")'), "is no name"),
    (event(measure="=1+1"), "is no measure"),
    (event(scale=0), "positive"),
    (event(fields={"umask": "0x1000"}), "too wide for umask"),
    (event(fields={"event": "7 / 2"}), "whole number"),
    (event(fields={"event": "ff"}), "0x before hexadecimal"),
    (event(fields={"config": "0x400000"}), "reserved"),
    (event(**{"for": {"i": "0-3"}}), "each variable"),
    (event(name="e<i>", **{"for": {"i": "0-0xffffffffffffffff"}}), "more than 1024 combinations"),
    (own(unit="amd_df", events=[WIDE] * 40), "more than 32768 events"),
    (metric(), 'needs a "formula"'),
    (metric(formula="umc_mem_clock"), r"metrics\[0\] \(m\): unknown event 'umc_mem_clock'; did you mean"),
    (metric(formula="cycles * cycles"), "weighted sum"),
    (metric(formula="cycles * duration_time"), "duration_time can only divide"),
    (metric(formula="1 / cycles"), "above the line"),
    (metric(formula="2 * m"), "in terms of itself"),
    (metric(formula="cycles", series='a{b="c"}'), "is no series"),
    (metric(formula="cycles", series="dram_bytes"), "another sum in dram_bandwidth"),
    (metric(name="default", formula="cycles"), "cannot be named"),
    (own(metrics=CHAIN), "more than 8 deep"),
]


@pytest.mark.parametrize("content, words", REFUSALS, ids=range(len(REFUSALS)))
def test_refusals(daemons, content, words):
    daemon = with_files(daemons, "ryzen,cores=1", {"a.json": content})
    result = subprocess.run([*daemon.command, "--check"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "catalog.d/a.json" in result.stderr and re.search(words, result.stderr), result.stderr
