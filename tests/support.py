"""Makes products in this process, through the library."""

import json
import tempfile
from pathlib import Path

from sortig import pipelines, read_dataset
from sortig.io.folders import Folder


def scratch(tmp):
    Path(tmp).mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(dir=tmp))


def build(tmp, files, table, engine, shards=1):
    """Sort a list of files into one table in a new dataset folder, and return that."""
    pipelines.sort_table(read_dataset(files, engine=engine), table, engine, shards).save(
        folder := scratch(tmp)
    )
    return folder


def reseal(path, kind, **changes):
    """Rewrite the manifest of a stored folder whose files a test has changed."""
    facts = json.loads((path / "manifest.json").read_text()) | changes
    (path / "manifest.json").unlink()
    del facts["kind"], facts["files"]
    Folder(path).seal(kind, **facts)
