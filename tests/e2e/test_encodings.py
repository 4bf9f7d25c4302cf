"""Every AMD test vector reaches the simulator's control register, and its perf config, bit for bit."""

import csv

import pytest
from harness import SHARED, needs_shared, wait_for

SMALL = ",sockets=1,cores=2"
MACHINES = {
    "fam15h": "opteron,sockets=1",
    "fam16h": "jaguar,caches=1",
    "zen1": "naples" + SMALL,
    "zen2": "rome,caches=2" + SMALL,
    "zen3": "milan,caches=1" + SMALL,
    "zen4": "genoa,caches=1,channels=1" + SMALL,
    "zen5": "turin,caches=1,channels=1" + SMALL,
    "zen6": "venice,caches=2,channels=1" + SMALL,
    "hygon_m1": "hygon" + SMALL,
    "hygon_m4": "hygon,model=4" + SMALL,
    "hygon_m6": "hygon,model=6" + SMALL,
}
# The access, the table's column, and what the simulator calls it.
WAYS = [("direct", "control_register", "controls"), ("perf", "perf_config", "perf_configs")]


def vectors():
    with (SHARED / "hardware" / "amd-encodings.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


def spelling(row):
    if "not a perf name" not in row["source"] and "DISPUTED" not in row["source"]:
        return row["event_name"]
    terms = [f"event={row['event']}"]
    if row["unit"] != "umc":
        terms.append(f"umask={row['umask']}")
    if row["extra_fields"] != "-":
        terms.append(row["extra_fields"])
    return f"amd_{row['unit']}/{','.join(terms)}/"


@needs_shared
def test_every_generation_has_a_machine():
    assert {row["generation"] for row in vectors()} == set(MACHINES)


@needs_shared
@pytest.mark.parametrize("access, column, place", WAYS)
@pytest.mark.parametrize("generation", MACHINES)
def test_vectors(daemons, generation, access, column, place):
    daemon = daemons(MACHINES[generation], config=f"[Sampling]\nMetrics=none\nAccess={access}\n")
    rows = [row for row in vectors() if row["generation"] == generation]
    listed = {event["name"]: event["encoding"] for event in daemon.call("List")["events"]}

    def programmed(unit):
        domain = daemon.sim("registers", unit)[0]
        return {int(value, 16) for value in domain[place]} - ({0} if access == "direct" else set())

    for unit in sorted({row["unit"] for row in rows}):
        of_unit = [row for row in rows if row["unit"] == unit]
        size = daemon.domains(f"amd_{unit}")[0]["counters"]
        with daemon.connect() as connection:
            for batch in (of_unit[i:i + size] for i in range(0, len(of_unit), size)):
                connection.call("Begin", events=[spelling(row) for row in batch])
                expected = {int(row[column], 16) for row in batch}
                wait_for(lambda: programmed(f"amd_{unit}") == expected, [spelling(row) for row in batch])

    # A batch is compared as a set, so this ties each name to its own row.
    for row in rows:
        if row["event_name"] in listed:
            terms = dict(term.split("=") for term in listed[row["event_name"]].split("/")[1].split(","))
            wanted = {"event": row["event"], "umask": row["umask"]}
            wanted.update(term.split("=") for term in row["extra_fields"].split(",") if term != "-")
            assert nonzero(terms) == nonzero(wanted), row


def nonzero(terms):
    return {name: int(value, 0) for name, value in terms.items() if int(value, 0)}
