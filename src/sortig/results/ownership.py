"""sortig replaces or deletes only what sortig made."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from sortig.compute.limits import usable_cores
from sortig.errors import SortigError
from sortig.io.files import MANIFEST, foreign_entry, peek_manifest
from sortig.io.receipts import OutputStamp, Receipt, outcome_path, receipt_path
from sortig.results.plan import Result

SIGNATURES = {
    # A full disk can cut a log short within its first time stamp.
    "logs/*.log": rb"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} [A-Z]+ |20[-\d :,]{,22}[A-Z]*\Z",
    "logs/expected.json": rb'\[\{"dataset": ',
    "logs/*.json": rb'\{"status": "(pending|running|failed|ok)"',
    "*.plan.json": rb'\{"reference": ',
    "checkpoints/*.npz": rb"PK.{28}facts\.npy",
    "reports/*.tsv": rb"dataset\t(status\terror\trecords|rule\tshard\tstage|table\tshard\tblock)\t",
    "reports/*.html": rb"<!doctype html>.*<title>sortig report</title>",
}
"""How the files start that may have no receipt."""
SIGNATURE_BYTES = 512
CLOCK_SLACK = 60
"""Seconds by which Snakemake may touch a job's outputs after the job has ended."""


def stamp_unvouched(result: Result, receipt: Receipt | None) -> dict[str, OutputStamp]:
    """Stamps for files that have none, if a manifest lists them or they are no newer than their job."""
    outdir, name = result.config.outdir, result.entry.name
    traces = receipt_path(outdir, name, result.job), outcome_path(outdir, name, result.job)
    ended = max((path.stat().st_mtime for path in traces if receipt and path.exists()), default=0)
    own = []
    for path in result.paths:
        if path.name == MANIFEST and _is_listed(path):
            manifest = peek_manifest(path.parent)
            own += [path, *(path.with_name(name) for name in manifest["files"] if not result.is_packed)]
        elif path.is_file() and path.stat().st_mtime <= ended + CLOCK_SLACK:
            own.append(path)
    return {
        str(path.relative_to(result.folder)): OutputStamp.of(path, usable_cores())
        for path in own
        if path.is_file()
    }


def refuse_foreign_result(result: Result, receipt: Receipt | None, jobs: Iterable[str]) -> None:
    """Raise if making the result would destroy something of the user's."""
    for file in (file for dataset in result.datasets for file in dataset.files):
        if os.path.realpath(file.location) in map(os.path.realpath, result.paths):
            raise _in_the_way(Path(file.path), "is an input")
    logs = result.config.outdir / result.entry.name / "logs"
    refuse_foreign(logs, [f"{job}.{suffix}" for job in jobs for suffix in ("log", "json")], {})
    for path in *(result.outputs if result.is_packed else ()), *result.temporaries():
        if path.suffix in (".json", ".npz"):
            refuse_foreign(path.parent, [path.name], {})
        elif foreign := foreign_entry(
            path, [result.folder / name for name in receipt.outputs] if receipt else ()
        ):
            raise _in_the_way(foreign, "was not made by sortig")
    if not result.is_packed:
        refuse_foreign(result.folder, [*result.files, *result.indexes], receipt.outputs if receipt else {})


def refuse_foreign(folder: Path, names: Iterable[str], stamps: Mapping[str, OutputStamp]) -> None:
    for name in names:
        if not os.path.lexists(path := folder / name):
            if file := next((up for up in path.parents if os.path.lexists(up) and not up.is_dir()), None):
                raise _in_the_way(file, "was not made by sortig")
        elif name in stamps and not (
            _is_listed(path) or stamps[name].matches(path) or stamps[name].is_torn(path)
        ):
            raise _in_the_way(path, "has changed since sortig wrote it")
        elif name not in stamps and not (_is_listed(path) or _is_signed(path)):
            raise _in_the_way(path, "was not made by sortig")


def _is_listed(path: Path) -> bool:
    manifest = peek_manifest(path.parent)
    return bool(manifest) and path.name in (MANIFEST, *manifest["files"]) and "combined" not in manifest


def _is_signed(path: Path) -> bool:
    signature = next((start for pattern, start in SIGNATURES.items() if path.match(pattern)), None)
    if not signature or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(SIGNATURE_BYTES)
    return not start.strip(b"\0") or re.match(signature, start, re.DOTALL) is not None


def _in_the_way(path: Path, cause: str) -> SortigError:
    return SortigError(
        f"{path}: {cause}, and stands where this run would write; "
        "move it away, or choose another outdir or tmpdir"
    )
