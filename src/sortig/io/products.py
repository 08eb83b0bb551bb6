"""Finds and opens the counts or the index that a user names."""

import os
from pathlib import Path

from sortig.compute.telemetry import notices
from sortig.errors import SortigError
from sortig.io.files import MANIFEST, read_json
from sortig.io.folders import Folder, StrPath
from sortig.io.receipts import Receipt, read_receipt, receipt_path


def open_product(path: StrPath, kind: str) -> Folder:
    """It takes the stored folder or its dataset's, and warns of a result that is out of date."""
    folder = Folder(_find(Path(path), kind), kind)
    own = Path(os.path.abspath(folder.path))
    if own.name == kind and "combined" not in folder.facts:
        job = own.parent.parent, own.parent.name, f"merge.{kind}"
        if os.access(stored := receipt_path(*job), os.R_OK) and not read_json(stored):
            raise folder.damaged(f"its receipt {stored} is lost, perhaps in a crash; make it again")
        if receipt := read_receipt(*job):
            _check_data(folder, receipt)
            if reason := receipt.why_outdated():
                notices.warning(f"{folder.path}: is out of date: {reason}; make it again")
    return folder


def _check_data(folder: Folder, receipt: Receipt) -> None:
    """Another manifest means another result, saved over the one that the receipt is of."""
    stamps = {Path(name).name: stamp for name, stamp in receipt.outputs.items()}
    if MANIFEST in stamps and stamps.pop(MANIFEST).matches(folder / MANIFEST):
        for name, stamp in stamps.items():
            if not stamp.matches(folder / name):
                raise folder.damaged(f"{name} is not as it was written, perhaps after a crash; make it again")


def _find(path: Path, kind: str) -> Path:
    if (path / kind).is_dir() and ((path / kind / MANIFEST).exists() or not (path / MANIFEST).exists()):
        return path / kind
    if (path / MANIFEST).exists() or (path.name == kind and path.is_dir()):
        return path
    if not path.is_dir():
        raise SortigError(f"{path}: is not a folder; give a dataset's results, such as results/NAME")
    if found := min(path.glob(f"*/{kind}/{MANIFEST}"), default=None):
        raise SortigError(f"{path}: holds whole datasets; name one, such as {found.parents[1]}")
    raise SortigError(f"{path}: has no {kind}; add `{kind}` to the dataset's products and run again")
