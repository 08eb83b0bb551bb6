"""Which results of a plan are current, by their receipts."""

import errno
import os
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import cache

from sortig.config.input_paths import WILDCARD
from sortig.config.project import Config, Entry
from sortig.io.files import MANIFEST, peek_manifest
from sortig.io.receipts import Receipt, read_receipt, read_receipts, receipt_path, why_changed
from sortig.results.ownership import stamp_unvouched
from sortig.results.plan import OVERRIDDEN, Plan, Result, with_upstream


class State:
    """It is as the folder was when each result was first asked about."""

    def __init__(self, plan: Plan, *, allows_overrides: bool = False) -> None:
        """With `allows_overrides`, a job may have had other params than the config's."""
        self.plan, self._allows_overrides = plan, allows_overrides
        self.receipt, self.why_outdated = cache(self._receipt), cache(self._why_outdated)
        self.is_due, self.gone = cache(self._is_due), cache(self._gone)

    def _receipt(self, result: Result) -> Receipt | None:
        receipt = read_receipt(result.config.outdir, result.entry.name, result.job)
        if not result.files:
            return None
        stamps = (receipt and receipt.outputs) or stamp_unvouched(result, receipt)
        return (receipt or Receipt("", {}, {}, {}, {}))._replace(outputs=stamps) if stamps else None

    def _gone(self, dataset: Entry) -> list[str]:
        """Each of its files that cannot be read, with the cause."""
        return [
            f"{file.path}: {os.strerror(errno.EACCES if os.path.exists(file.location) else errno.ENOENT)}"
            for file in dataset.files
            if not os.access(file.location, os.R_OK)
        ]

    def _why_outdated(self, result: Result) -> str:
        """Empty too if it was never made."""
        if not (receipt := self.receipt(result)):
            return ""
        is_overridden = receipt.settings.get(OVERRIDDEN) and not self._allows_overrides
        if receipt.recipe not in ("", result.recipe) or is_overridden:
            was = {key: receipt.settings.get(key, value) for key, value in result.settings.items()}
            changes = [f"{key} was {was[key]}" for key in was if was[key] != result.settings[key]]
            return ", ".join(changes) or "its sources have changed"
        for dataset in result.datasets:
            packed = self.receipt(self.plan.packed(dataset))
            last = packed.inputs.get(dataset.name, []) if packed else []
            paths = {file.path for file in dataset.files}
            if dataset.name in receipt.inputs:
                if reason := why_changed(receipt.inputs[dataset.name], dataset.files, last):
                    return reason
            elif (last and self.gone(dataset)) or not any(map(self.gone, result.datasets)):
                return "no receipt says what it was made from"
            elif (read := packed_paths(self.plan.config, dataset.name)) and read != paths:
                return "the list of its files has changed"
        facts = {} if receipt.recipe else peek_manifest(result.paths[-1].parent)
        return _contradiction(facts, result) if facts.get("kind") in ("index", "counts") else ""

    def warnings(self, entry: Entry) -> list[str]:
        if not (gone := self.gone(entry)):
            return entry.warnings
        receipts = (self.receipt(goal) for goal in self.plan.goals(entry.name))
        advice = "; --forcerun ingest makes them of the files that are left" if entry.has_lost_files else ""
        found = [f"{cause}; the results are of the file as it was last read{advice}" for cause in gone]
        if any(receipt and not receipt.recipe for receipt in receipts):
            found.append("an earlier release made the results, so not all their settings are checked")
        return entry.warnings + found

    def _is_due(self, result: Result) -> bool:
        if not (receipt := self.receipt(result)) or self.why_outdated(result):
            return True
        names = {*result.files, *(receipt.outputs if result.is_packed or result.indexes else ())}
        # A release without receipts did not write this, and its inputs are gone.
        names -= {"abundance.tsv"} if not receipt.recipe else set()
        return not all(
            name in receipt.outputs and receipt.outputs[name].matches(result.folder / name) for name in names
        )

    def needed(self, goals: Iterable[Result]) -> list[Result]:
        """What must be made for these to be current, each after those that it is made from."""
        found, waiting = set(), list(goals := list(goals))
        while waiting:
            if (result := waiting.pop()) not in found and self.is_due(result):
                found.add(result)
                waiting += result.upstream
        return [result for result in with_upstream(goals) if result in found]

    def record(self, entry: Entry) -> None:
        """Put what was found in the entry's receipts, for the reports and for whoever opens a product."""
        outdir, planned = self.plan.config.outdir, self.plan.results[entry.name]
        stored = read_receipts(outdir, entry.name)
        for job in planned.keys() | stored.keys():
            receipt = self.receipt(planned[job]) if job in planned else stored[job]
            if not receipt or not receipt.outputs:
                continue
            inputs, reason = dict(receipt.inputs), self.why_outdated(planned[job]) if job in planned else ""
            for name in inputs.keys() & self.plan.config.entries.keys():
                files = self.plan.config.entries[name].files
                if job not in planned:
                    reason = reason or why_changed(inputs[name], files)
                if not reason:
                    # The project may have moved.
                    places = (file._replace(location=os.path.abspath(file.location)) for file in files)
                    inputs[name] = [own._replace(file=next(places)) for own in inputs[name]]
            found, there = receipt._replace(inputs=inputs, outdated=reason), stored.get(job)
            # Another command may have made the result meanwhile.
            if found != there and not (there and there.outputs and there.outputs != receipt.outputs):
                found.write(receipt_path(outdir, entry.name, job))


def packed_paths(config: Config, name: str) -> set[str]:
    """The files that the records in tmpdir were read from."""
    manifests = (config.tmpdir / name).glob(f"records/[0-9]*/{MANIFEST}")
    return {facts["path"] for path in manifests if "path" in (facts := peek_manifest(path.parent))}


def keep_lost_files(config: Config) -> None:
    """Where a glob has only lost files, list them still. Then they count as any input that is gone."""
    for entry in config.entries.values():
        packed = read_receipt(config.outdir, entry.name, "compress")
        read = [stamp.file for stamp in packed.inputs.get(entry.name, ())] if packed else []
        there = [file for file in entry.files if os.path.lexists(file.location)]
        kept = [old for old in read if any(old.role == own.role and old.is_named_as(own) for own in there)]
        lost = [file for file in read if file not in kept]
        globs = [os.path.normpath(os.path.expanduser(text)).replace("**/", "*") for text in entry.patterns]
        is_globbed = all(
            not os.path.lexists(file.location) and any(fnmatch(file.path, own) for own in globs)
            for file in lost
        )
        listed = {file.path for file in entry.files if not WILDCARD.search(file.path) or file in there}
        if lost and is_globbed and len(kept) == len(there) and listed <= {file.path for file in read + there}:
            places = {file.path: file for file in there}
            entry.files = [places.get(file.path, file) for file in read]
            entry.has_lost_files = len(listed) < len(read)


def _contradiction(manifest: dict[str, object], result: Result) -> str:
    """How a stored table's manifest differs from the settings."""
    table = result.stage_settings()
    wanted = table._asdict() | {"k": table.k or None, "softmask": "skip" if table.skip_lowercase else "keep"}
    return next((f"{key} was {manifest[key]}" for key in result.settings if manifest[key] != wanted[key]), "")
