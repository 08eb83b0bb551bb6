"""A default name never replaces a result that was made from other files."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from sortig.compute.cache import digest
from sortig.compute.telemetry import notices
from sortig.config.input_paths import OWN_STREAM, default_name
from sortig.config.project import Config
from sortig.io.inputs import InputFile, InputStamp, is_pipe
from sortig.io.receipts import read_receipts
from sortig.results.locks import try_claim
from sortig.results.state import packed_paths


def holder(files: Sequence[InputFile]) -> str:
    """Commands that read the same files may share a name."""
    return digest([(file.role, file.path) for file in files])


def free_name(config: Config, files: Sequence[InputFile], name: str = "") -> str:
    """The name after the first file, with a suffix if in `outdir` it stands for other files."""
    name = name or default_name(files)
    if any(is_pipe(file.location) or OWN_STREAM.fullmatch(file.path) for file in files):
        # Nothing tells whether a pipe holds what an earlier one did.
        names = (f"{name}-{number}" if number > 1 else name for number in count(1))
        return next(own for own in names if _reserve(config.outdir / own))
    spare = f"{name}-{holder(files)[:6]}"
    if (config.outdir / spare).exists():
        return spare
    if try_claim(config.outdir, f"{name.lower()}/", holder(files)) and _is_free(config, name, files):
        return name
    notices.warning(f"{config.outdir / name} is of other files, so these are named {spare}; see --name")
    return spare


def _reserve(folder: Path) -> bool:
    with suppress(FileExistsError):
        folder.mkdir(parents=True)
        return True
    return False


def _is_free(config: Config, name: str, files: Sequence[InputFile]) -> bool:
    if any(other != name and other.lower() == name.lower() for other in os.listdir(config.outdir)):
        return False
    if read := [
        own.inputs.get(name, []) for own in read_receipts(config.outdir, name).values() if own.inputs
    ]:
        return all(len(stamps) == len(files) and all(map(_is_same, files, stamps)) for stamps in read)
    has_products = any(path.name != "logs" for path in (config.outdir / name).glob("[!.]*"))
    return packed_paths(config, name) == {file.path for file in files} or not has_products


def _is_same(file: InputFile, read: InputStamp) -> bool:
    """It may since have changed, or moved."""
    is_gone = not os.path.exists(read.file.location)
    return file.is_named_as(read.file) or (is_gone and read.matches(file.location))
