"""What the runs in an outdir expected of each dataset and study. The reports have a row for each."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from sortig.config.project import Entry
from sortig.config.schema import REPORTS
from sortig.io.files import read_json, write_json
from sortig.io.receipts import outcome_path, read_receipt
from sortig.results.locks import alone
from sortig.results.plan import Plan, Result, with_upstream

EXPECTED = "logs/expected.json"
UNFINISHED = "running", "failed"


@dataclass(frozen=True)
class Expected:
    dataset: str
    jobs: list[str]
    products: list[str]
    """Paths in the dataset's folder."""
    refusal: str = ""
    """Why it was left out of the run, if it was."""
    goals: list[str] | None = None
    """The jobs that must have a current receipt. None after a run of 0.1.0, which wrote no receipts."""
    members: dict[str, list[str]] = field(default_factory=dict)
    """The jobs of other datasets that it needs."""
    warnings: list[str] = field(default_factory=list)
    by_command: bool = False
    """A run of the workflow leaves these in the reports."""


def expect(plan: Plan, entry: Entry, shards: Callable[[Result], int]) -> Expected:
    goals, jobs = plan.goals(entry.name), dict[str, list[str]]()
    for result in with_upstream([*goals, *plan.results[entry.name].values()]):
        jobs.setdefault(result.entry.name, []).extend(result.jobs(shards(result)))
    products = [name for goal in goals if not goal.is_packed for name in goal.files]
    names = [goal.job for goal in goals]
    return Expected(entry.name, jobs.pop(entry.name), products, goals=names, members=jobs)


def read_expected(outdir: Path) -> list[Expected]:
    try:
        return [Expected(**entry) for entry in read_json(outdir / REPORTS / EXPECTED)]
    except TypeError:
        return []


def update_expected(outdir: Path, own: list[Expected]) -> None:
    """A command adds to what is there. A workflow replaces what earlier workflows expected."""
    with alone(outdir, REPORTS):
        before, by_command = read_expected(outdir), own[0].by_command
        entries = {entry.dataset: entry for entry in before if by_command or entry.by_command}
        for entry in own:
            # An earlier failure must not pass for that of a job which this run never reaches.
            for path in (outcome_path(outdir, entry.dataset, job) for job in entry.jobs):
                if isinstance(outcome := read_json(path), dict) and outcome.get("status") in UNFINISHED:
                    path.unlink(missing_ok=True)
            earlier = entries.get(entry.dataset) if by_command else entries.pop(entry.dataset, None)
            entries[entry.dataset] = _joined(outdir, earlier, entry) if earlier and by_command else entry
        if (after := list(entries.values())) != before:
            write_json(outdir / REPORTS / EXPECTED, list(map(asdict, after)))


def _joined(outdir: Path, earlier: Expected, later: Expected) -> Expected:
    """The earlier goals stay, unless they are out of date."""
    receipts = {job: read_receipt(outdir, later.dataset, job) for job in earlier.goals or ()}
    kept = [job for job, receipt in receipts.items() if not (receipt and receipt.outdated)]
    goals = list(dict.fromkeys([*kept, *(later.goals or ())]))
    return replace(later, jobs=list(dict.fromkeys([*earlier.jobs, *later.jobs])), goals=goals)
