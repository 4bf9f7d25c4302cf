"""Adds up Meson's test log (.json) and pytest's report (.xml). Fails if a test failed or none passed."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

CMOCKA_CASE = re.compile(r"^\[ +(OK|SKIPPED|FAILED) +\] (\S+)$", re.MULTILINE)
OUTCOMES = {"OK": "passed", "SKIP": "skipped", "SKIPPED": "skipped"}


def meson_outcomes(path: Path) -> Iterator[str]:
    for line in path.read_text().splitlines():
        program = json.loads(line)
        cases = [OUTCOMES.get(word, "failed") for word, _ in CMOCKA_CASE.findall(program.get("stdout", ""))]
        yield from cases
        # A program can fail outside its cases, by a crash or a leak, or have none.
        outcome = OUTCOMES.get(program["result"], "failed")
        if not cases or (outcome == "failed" and outcome not in cases):
            yield outcome


def pytest_outcomes(path: Path) -> Iterator[str]:
    for case in ElementTree.parse(path).iter("testcase"):
        tags = {child.tag for child in case}
        yield "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"


def main() -> bool:
    counts: Counter[str] = Counter()
    for path in map(Path, sys.argv[1:]):
        counts.update(meson_outcomes(path) if path.suffix == ".json" else pytest_outcomes(path))
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return counts["failed"] > 0 or counts["passed"] == 0


if __name__ == "__main__":
    sys.exit(main())
