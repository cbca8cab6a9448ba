"""Runs each file under cases/ on every server that it names. docs/testing.md describes the format."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from harness import KINDS, NEEDS_ATTENTION

# The servers that a word of the `servers:` header stands for.
SERVERS = {
    "postgres": {"postgres13", "postgres", "postgres18"},
    "postgres15": {"postgres", "postgres18"},
    "postgres18": {"postgres18"},
    "mariadb": {"mariadb"},
    "mysql": {"mysql", "mysql9"},
}


@dataclass
class Case:
    name: str
    header: dict[str, str]
    sections: list[tuple[str, str]]

    @staticmethod
    def read(path: Path) -> "Case":
        head, *rest = re.split(r"^-- @(source|sync|expect)[ \t]*$", path.read_bytes().decode(), flags=re.MULTILINE)
        header = dict(re.findall(r"^-- (\w+): *(.*)$", head, re.MULTILINE))
        return Case(path.stem, header, list(zip(rest[::2], rest[1::2], strict=True)))

    def runs_on(self, kind: str) -> bool:
        return any(kind in SERVERS[word] for word in self.header["servers"].split())


CASES = [Case.read(path) for path in sorted(Path(__file__).parent.glob("cases/*/*.sql"))]
RUNS = [pytest.param(kind, case, id=f"{kind}-{case.name}") for kind in KINDS for case in CASES if case.runs_on(kind)]


def sync(seam, may_resync: bool) -> None:
    if seam.once(expect=(0, NEEDS_ATTENTION) if may_resync else 0).returncode == NEEDS_ATTENTION:
        seam("resync", "--needed")
        seam.once()
    seam.compare()
    # A table that fell back to copies would be equal too, so only its own shape may be the reason.
    assert not [table for table in seam.status()["tables"] if "may not add it" in str(table)]


@pytest.mark.parametrize(("source", "case"), RUNS, indirect=["source"])
def test_case(source, destination, project, case):
    seam = project(source, destination, "src")
    seam.tables.update(yaml.safe_load(case.header.get("tables", "{}")))
    for kind, body in case.sections:
        if kind == "source":
            source.script(body)
        elif kind == "sync":
            sync(seam, may_resync=case.header.get("resync") == "allowed")
        else:
            for line in body.splitlines():
                if line.strip() and not line.startswith("--"):
                    assert destination.value(line) is True, line
