"""What a run expects of each dataset, and what became of each job. The reports are made from these alone."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sortig.errors import SortigError
from sortig.store import staged

EXPECTED = "reports/logs/expected.json"

Outcome = dict[str, Any]
"""`status` is pending, running, failed or ok. A job that ended adds `error` and its measurements."""


class JobId(NamedTuple):
    rule: str
    table: str | None = None
    shard: int | None = None
    """For ingest, the number of the file."""

    @property
    def name(self) -> str:
        """The stem of the job's log, such as `sort.index.0`."""
        return ".".join(str(part) for part in self if part is not None)

    @classmethod
    def parse(cls, name: str) -> "JobId":
        rule, *parts = name.split(".")
        shard = int(parts.pop()) if parts and parts[-1].isdigit() else None
        return cls(rule, parts[0] if parts else None, shard)


@dataclass(frozen=True)
class Expected:
    dataset: str
    jobs: list[str]
    products: list[str]
    """Names in the dataset's folder."""
    refusal: str
    """Why the dataset was left out of the run, if it was."""


def outcome_path(outdir: Path, dataset: str, job: str) -> Path:
    return outdir / dataset / "logs" / f"{job}.json"


def write_outcome(path: Path, outcome: Outcome) -> None:
    _write(path, outcome)


def read_outcome(path: Path) -> Outcome | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # Logs are the user's to delete, and a power cut can empty one.
        return None


def write_expected(outdir: Path, expected: list[Expected]) -> None:
    _write(outdir / EXPECTED, [asdict(dataset) for dataset in expected])


def read_expected(outdir: Path) -> list[Expected]:
    try:
        return [Expected(**dataset) for dataset in json.loads((outdir / EXPECTED).read_bytes())]
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        raise SortigError(
            f"{outdir}: no run has left a readable {EXPECTED} there; give the outdir of a run"
        ) from None


def _write(path: Path, value: Any) -> None:
    with staged(path) as partial:
        partial.write_text(json.dumps(value) + "\n")
