"""The four TSV reports, from the outcomes and the receipts that jobs left."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from sortig.compute.telemetry import JobName, Recorder
from sortig.io.files import read_json, staged
from sortig.io.receipts import outcome_path, read_receipt, read_receipts
from sortig.results.expected import UNFINISHED, Expected

Row = dict[str, Any]

COLUMNS = {
    "datasets": (
        "dataset status error records bases skipped_bases windows kmers_total kmers_distinct kmers_kept "
        "unitigs unitig_bases contigs contig_bases contig_n50 contig_longest reads_mapped gc contig_depth "
        "insert_size proper_pairs reads_trimmed adapter genome_size warnings reads_on_target dataset_pairs "
        "aligned_bases identity reads_removed"
    ),
    "timings": " ".join(["dataset", *Recorder.TIMING_COLUMNS]),
    "gpu_memory": "dataset rule shard stage device peak_mb used_mb free_mb total_mb table limit_mb member",
    "blocks": "dataset table shard block items seconds first_key end_key",
}
"""A released column keeps its place."""
KILLED = "did not finish: it was killed, perhaps for memory or time, or is still running"


class Tables:
    def __init__(self, outdir: Path, expected: list[Expected]) -> None:
        self.outdir = outdir
        self.rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
        self._outcomes = {entry.dataset: dict(self._read_outcomes(entry)) for entry in expected}
        self._kinds = {
            entry.dataset: "dataset" if "compress" in entry.jobs else "study" for entry in expected
        }
        for entry in expected:
            self.rows["datasets"].append(self._dataset_row(entry))
            for job, outcome in self._outcomes[entry.dataset].items():
                self.add_job(entry.dataset, job, outcome)

    def errors(self, *statuses: str) -> dict[str, str]:
        return {row["dataset"]: row["error"] for row in self.rows["datasets"] if row["status"] in statuses}

    def add_job(self, dataset: str, job: str, outcome: Row) -> None:
        shared = {"dataset": dataset, **JobName.parse(job)._asdict(), **outcome}
        for stage in outcome.get("stages", []):
            self.rows["timings"].append(shared | stage)
            self.rows["gpu_memory"].append(shared | stage | (stage["gpu"] or {"limit_mb": None}))
        self.rows["blocks"] += [{"dataset": dataset} | block for block in outcome.get("blocks", [])]

    def write(self, folder: Path) -> None:
        for name, columns in COLUMNS.items():
            with (
                staged(folder / f"{name}.tsv") as partial,
                partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
            ):
                writer = csv.writer(file, delimiter="\t", lineterminator="\n")
                writer.writerow(keys := columns.split())
                writer.writerows([_cell(key, row.get(key)) for key in keys] for row in self.rows[name])

    def _read_outcomes(self, entry: Expected) -> Iterator[tuple[str, Row]]:
        for job in [] if entry.refusal else entry.jobs:
            outcome = read_json(outcome_path(self.outdir, entry.dataset, job))
            if isinstance(outcome, dict) and "status" in outcome:
                yield job, outcome

    def _errors(self, dataset: str, jobs: Iterable[str]) -> list[str]:
        outcomes = self._outcomes.get(dataset, {})
        ended_badly = (job for job in jobs if outcomes.get(job, {}).get("status") in UNFINISHED)
        return [f"{JobName.parse(job).rule}: {outcomes[job].get('error', KILLED)}" for job in ended_badly]

    def _summaries(self, entry: Expected) -> tuple[list[Row], bool]:
        """What the current results say of themselves, and whether every goal has one."""
        goals = entry.jobs if entry.goals is None else entry.goals
        jobs = [] if entry.refusal else dict.fromkeys(["compress", *goals])
        receipts = {job: read_receipt(self.outdir, entry.dataset, job) for job in jobs}
        current = {job: own.summary for job, own in receipts.items() if own and not own.why_outdated()}
        files = (self.outdir / entry.dataset / product for product in entry.products)
        is_complete = current.keys() >= set(goals) and all(path.exists() for path in files)
        # An alignment's figures are those of all its queries, which come last.
        parts = [job for job in current if "@" in job and not is_complete]
        return [summary for job, summary in current.items() if job not in parts], is_complete

    def _leftovers(self, entry: Expected) -> Iterator[str]:
        """Products that nothing asks for any more, and that could be taken for current ones."""
        for job, receipt in read_receipts(self.outdir, entry.dataset).items():
            name = next(iter(receipt.outputs), "")
            is_left = name and job not in entry.jobs and (self.outdir / entry.dataset / name).exists()
            if is_left and (reason := receipt.why_outdated()):
                yield f"{name} is left from an earlier run, and is out of date: {reason}"

    def _dataset_row(self, entry: Expected) -> Row:
        summaries, is_complete = self._summaries(entry)
        errors = [entry.refusal] if entry.refusal else self._errors(entry.dataset, entry.jobs)
        for member, jobs in () if is_complete or entry.refusal else entry.members.items():
            errors += [f"{self._kinds[member]} {member}: {error}" for error in self._errors(member, jobs)]
        row = {name: value for summary in summaries for name, value in summary.items()}
        status = "not_run" if not is_complete else "empty" if row.get("empty") else "ok"
        outcomes = self._outcomes[entry.dataset].values() if is_complete else ()
        found = (warning for own in chain(summaries, outcomes) for warning in own.get("warnings", []))
        warnings = chain(entry.warnings, found, self._leftovers(entry))
        return row | {
            "dataset": entry.dataset,
            "status": "failed" if errors else status,
            "error": " | ".join(dict.fromkeys(errors)),
            "warnings": " | ".join(dict.fromkeys(warnings)),
        }


def _cell(key: str, value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.1f}" if key.endswith("_mb") else f"{value:.4f}"
    # A tab or a line end in a file's name must not break a row for `cut` and `awk`.
    return " ".join(value.replace("\t", " ").splitlines()) if isinstance(value, str) else value
