"""The four TSV reports, from the outcomes that jobs left in their datasets' logs."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sortig.store import staged
from sortig.workflow.ledger import Expected, JobId, Outcome, outcome_path, read_outcome

Row = dict[str, Any]

COLUMNS = {
    "timings": "dataset rule shard stage backend device seconds items bytes host_peak_mb table",
    "gpu_memory": "dataset rule shard stage device peak_mb used_mb free_mb total_mb table limit_mb",
    "blocks": "dataset table shard block items seconds first_key end_key",
    "datasets": (
        "dataset status error records bases skipped_bases windows kmers_total kmers_distinct kmers_kept "
        "unitigs unitig_bases contigs contig_bases contig_n50 contig_longest reads_mapped"
    ),
}
KILLED = "did not finish: it was killed, perhaps for memory or time, or is still running"


class Tables:
    def __init__(self, outdir: Path, expected: list[Expected]) -> None:
        self.outdir = outdir
        self.rows: dict[str, list[Row]] = {name: [] for name in COLUMNS}
        for dataset in expected:
            outcomes = dict(self._outcomes(dataset))
            self.rows["datasets"].append(self._dataset_row(dataset, outcomes))
            for job, outcome in outcomes.items():
                self.add_job(dataset.dataset, job, outcome)

    @property
    def failures(self) -> dict[str, str]:
        return {row["dataset"]: row["error"] for row in self.rows["datasets"] if row["status"] == "failed"}

    def add_job(self, dataset: str, job: JobId, outcome: Outcome) -> None:
        shared = {"dataset": dataset, **job._asdict(), **outcome}
        for stage in outcome.get("stages", []):
            self.rows["timings"].append(shared | stage)
            self.rows["gpu_memory"].append(shared | stage | (stage["gpu"] or {"limit_mb": None}))
        self.rows["blocks"] += [{"dataset": dataset} | block for block in outcome.get("blocks", [])]

    def write(self) -> None:
        for name, columns in COLUMNS.items():
            with (
                staged(self.outdir / "reports" / f"{name}.tsv") as partial,
                partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
            ):
                writer = csv.writer(file, delimiter="\t", lineterminator="\n")
                writer.writerow(keys := columns.split())
                writer.writerows([_cell(key, row.get(key)) for key in keys] for row in self.rows[name])

    def _outcomes(self, dataset: Expected) -> Iterator[tuple[JobId, Outcome]]:
        for job in [] if dataset.refusal else dataset.jobs:
            if outcome := read_outcome(outcome_path(self.outdir, dataset.dataset, job)):
                yield JobId.parse(job), outcome

    def _dataset_row(self, dataset: Expected, outcomes: dict[JobId, Outcome]) -> Row:
        row: Row = {}
        errors = [f"ingest: {dataset.refusal}"] if dataset.refusal else []
        empty = False
        for job, outcome in outcomes.items():
            if outcome["status"] == "ok":
                row |= outcome["summary"]
                empty |= outcome["summary"].get("empty", False)
            elif outcome["status"] != "pending":
                errors.append(f"{job.rule}: {outcome.get('error', KILLED)}")
        folder = self.outdir / dataset.dataset
        if errors:
            status = "failed"
        elif any(outcome["status"] == "pending" for outcome in outcomes.values()) or not all(
            (folder / product).exists() for product in dataset.products
        ):
            status = "not_run"
        else:
            status = "empty" if empty else "ok"
        return row | {
            "dataset": dataset.dataset,
            "status": status,
            "error": " | ".join(dict.fromkeys(errors)),
        }


def _cell(key: str, value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.1f}" if key.endswith("_mb") else f"{value:.4f}"
    # A tab or a line end in a file's name must not break a row for `cut` and `awk`.
    return " ".join(value.replace("\t", " ").splitlines()) if isinstance(value, str) else value
