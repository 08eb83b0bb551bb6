"""Files that appear whole or not at all, and errors that name them. The rules import this, so it is light."""

import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"
SNAKEMAKE_TIMESTAMP = ".snakemake_timestamp"


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """A failed write does not say which file it was to."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def partial_path(target: Path) -> Path:
    """The name is fixed, so that a rerun clears what a killed job left."""
    return target.with_name(f".{target.name}.partial")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a hidden path beside `target`, which takes its place only if the body finishes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with naming(target):
            yield (partial := partial_path(target))
        os.replace(partial, target)
    finally:
        remove(partial_path(target))


@contextmanager
def publishing(sources: Mapping[Path, Path], *, copy: bool = False, sync: bool = False) -> Iterator[None]:
    """Move or copy each file or folder to its key. What is there goes only once all have arrived beside it.

    The body runs then, before the new ones take their names. Manifests take theirs last.
    What gets no receipt needs `sync`, since nothing else would show that a crash has lost its data.
    """
    targets = sorted(sources, key=lambda target: target.name == MANIFEST)
    try:
        for target in targets:
            target.parent.mkdir(parents=True, exist_ok=True)
            remove(partial_path(target))
            with naming(target):
                (shutil.copyfile if copy else shutil.move)(sources[target], partial_path(target))
                if sync:
                    _sync(partial_path(target))
            if partial_path(target).is_dir():  # A temporary folder is private, and a result is not.
                shutil.copymode(target.parent, partial_path(target))
        for target in reversed(targets):
            remove(target)
        yield
        for target in targets:
            os.replace(partial_path(target), target)
    finally:
        for target in targets:
            remove(partial_path(target))


def _sync(root: Path) -> None:
    for path in filter(Path.is_file, [root, *root.rglob("*")]):
        with path.open("rb") as file:
            os.fsync(file.fileno())


def write_json(path: Path, value: Any) -> None:
    with staged(path) as partial:
        partial.write_text(json.dumps(value) + "\n")


def read_json(path: Path) -> Any:
    """None if it cannot be read: users delete logs, and a power cut can empty one."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def peek_manifest(folder: Path) -> dict[str, Any]:
    """The folder's manifest, unchecked; empty unless sortig wrote one."""
    manifest = read_json(folder / MANIFEST)
    is_own = isinstance(manifest, dict) and "sortig_version" in manifest
    return manifest if is_own and isinstance(manifest.get("files"), dict) else {}


def foreign_entry(folder: Path, known: Collection[Path] = ()) -> Path | None:
    """A file in a stored folder, or in a folder of them, that neither a manifest nor `known` names."""
    if not folder.is_dir():
        return folder if os.path.lexists(folder) and folder not in known else None
    manifest = peek_manifest(folder)
    own = {SNAKEMAKE_TIMESTAMP, *([MANIFEST, *manifest["files"]] if manifest else [])}
    others = (foreign_entry(path, known) for path in sorted(folder.iterdir()) if path.name not in own)
    return next(filter(None, others), None)
