"""Deletes large temporaries on several threads. Snakemake would do it on one, with every job waiting."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sortig.store import remove


def delete_folders(folders: list[Path], threads: int) -> None:
    # Renamed first, so that a kill leaves no half of a folder under its own name. The new name is the one
    # that `staged` clears when it makes the folder again.
    hidden = [folder.rename(folder.with_name(f".{folder.name}.partial")) for folder in folders]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(remove, [path for folder in hidden for path in folder.iterdir()]))
    for folder in hidden:
        folder.rmdir()
