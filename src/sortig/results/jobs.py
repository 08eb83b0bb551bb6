"""What a job leaves beside its work: a log, an outcome for the reports, and its result's receipt."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sortig.compute.engine import Engine
from sortig.compute.telemetry import MB, log, notices
from sortig.errors import MachineError, SortigError, describe
from sortig.io.files import MANIFEST, partial_path, publishing, remove, write_json
from sortig.io.folders import Folder, Product
from sortig.io.inputs import InputStamp
from sortig.io.receipts import OutputStamp, Receipt, outcome_path, read_receipt, read_receipts, receipt_path
from sortig.results.plan import Result
from sortig.sequence.dataset import Dataset


def failure(error: BaseException) -> dict[str, Any]:
    """`final` marks one that another attempt would only repeat."""
    final = isinstance(error, SortigError) and not isinstance(error, MachineError)
    return {"status": "failed", "error": " ".join(describe(error).splitlines()), "final": final}


class _JobLog(logging.FileHandler):
    def __init__(self, path: Path) -> None:
        super().__init__(path, "w", encoding="utf-8", errors="backslashreplace")
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self.warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            self.warnings.append(record.getMessage())
        super().emit(record)


@contextmanager
def logged(outcome: Path, text: Path, engine: Engine, startup_seconds: float = 0) -> Iterator[None]:
    """Keep the log and the outcome of the job that this thread runs."""
    write_json(outcome, {"status": "running"})
    text.parent.mkdir(parents=True, exist_ok=True)
    file = _JobLog(text)
    thread, started, status = threading.get_ident(), time.perf_counter(), {"status": "ok"}
    file.addFilter(lambda record: record.thread == thread)
    log.addHandler(file)
    log.setLevel(logging.DEBUG)
    # On a full disk each line of the log would otherwise print a traceback.
    logging.raiseExceptions = False
    with engine.recorder.stage("startup") as startup:
        startup.seconds += startup_seconds
    try:
        yield
        log.debug(f"done in {time.perf_counter() - started:.2f} s on {engine.threads} threads")
    except BaseException as error:
        status = failure(error)
        log.debug(status["error"], exc_info=error)
        raise
    finally:
        log.removeHandler(file)
        with suppress(OSError):
            file.close()
        with suppress(OSError):
            limit_mb = engine.gpu_memory and engine.gpu_memory / MB
            facts = {"limit_mb": limit_mb, "warnings": file.warnings}
            write_json(outcome, status | engine.recorder.as_dict() | facts)


def forget_outcomes(result: Result, jobs: Sequence[str]) -> None:
    """Keep an earlier run's timings of these jobs out of the reports."""
    for job in jobs:
        outcome_path(result.config.outdir, result.entry.name, job).unlink(missing_ok=True)


@contextmanager
def scratch(folder: Path, job: str) -> Iterator[Path]:
    """A job's own folder for temporaries. Its name is fixed, so a rerun clears what a killed job left."""
    remove(path := partial_path(folder / job))
    try:
        yield path
    finally:
        remove(path)


def _receipt(result: Result) -> Receipt | None:
    return read_receipt(result.config.outdir, result.entry.name, result.job)


def summaries(result: Result) -> list[dict[str, Any]]:
    """Those of the results that it is made from."""
    if len(found := [own.summary for own in map(_receipt, result.origins) if own]) < len(result.origins):
        raise SortigError(f"{result.config.outdir}: a receipt of {result.entry.name} is lost; run again")
    return found


def open_packed(packed: Result, reference: Path, records: Path) -> Dataset:
    receipt, name = _receipt(packed), packed.entry.name
    stamp = receipt and receipt.outputs.get(packed.files[0])
    if stamp and not stamp.matches(reference / MANIFEST):
        raise SortigError(f"{reference}: another run has replaced it; run again")
    # A glob may since have lost some of the files that were packed.
    files = [stamp.file for stamp in receipt.inputs.get(name, ())] if receipt else []
    roles = [file.role for file in files or packed.entry.files] if packed.job == "compress" else []
    return Dataset.open(name, Folder(reference, "reference"), Folder(records), roles)


def _inputs(result: Result, made: Product | Dataset) -> dict[str, list[InputStamp]]:
    earlier = filter(None, map(_receipt, result.origins))
    own = {made.name: made.stamps} if isinstance(made, Dataset) and result.job == "compress" else {}
    return {name: stamps for receipt in earlier for name, stamps in receipt.inputs.items()} | own


def publish(
    result: Result, made: Product | Dataset, threads: int, targets: Sequence[Path] = (), *, sync: bool = False
) -> None:
    """Move what was made to its place, or to a rule's outputs, and write the receipt."""
    targets = list(targets or result.outputs)
    if isinstance(made, Dataset):
        sources = [made.reference.path, made.records.path]
        files = {
            name: path
            for source, output in zip(sources, result.outputs, strict=True)
            for name, path in Folder(source).files(f"{output.name}/").items()
        }
    else:
        files = {name: made.files[name] for name in result.files}
        for name in made.files.keys() & set(result.indexes):
            files[name] = made.files[name]
            targets.append(targets[-1].with_name(Path(name).name))
        sources = list(files.values())
    stamps = {name: OutputStamp.of(path, threads, will_sync=sync) for name, path in files.items()}
    receipt = Receipt(result.recipe, result.settings, _inputs(result, made), stamps, made.summary)
    with publishing(dict(zip(targets, sources, strict=True)), sync=sync):
        _remove_replaced(result, receipt)
        receipt.write(receipt_path(result.config.outdir, result.entry.name, result.job))


def record_held(packed: Result, dataset: Dataset) -> None:
    """For the reports, of a dataset that stays in memory. What an earlier run packed must not pass for it."""
    for output in packed.outputs:
        remove(output)
    receipt = Receipt(packed.recipe, packed.settings, _inputs(packed, dataset), {}, dataset.summary)
    receipt.write(receipt_path(packed.config.outdir, packed.entry.name, packed.job))


def _remove_replaced(result: Result, new: Receipt) -> None:
    """The files of this job that it no longer writes, and an older alignment in another format."""
    outdir, name, rule = result.config.outdir, result.entry.name, result.name
    older = {result.job: _receipt(result)}
    if rule.rule == "align":
        older |= read_receipts(outdir, name, f"align.*@{rule.member}")
    for job, old in older.items():
        if not old or result.is_packed or (job != result.job and not _differs(old, new)):
            continue
        for file, stamp in old.outputs.items():
            if file not in new.outputs and stamp.matches(path := result.folder / file):
                notices.info(f"{path}: is out of date, and is removed")
                path.unlink()


def _differs(old: Receipt, new: Receipt) -> bool:
    crcs = ([stamp.crc for stamps in own.inputs.values() for stamp in stamps] for own in (old, new))
    keys = (own.settings | {"alignment_format": None} for own in (old, new))
    return next(crcs) != next(crcs) or next(keys) != next(keys)
