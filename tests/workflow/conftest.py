import fcntl
import os
import shutil

import pytest
from runs import CHECKOUT, passes, snakemake


@pytest.fixture(scope="session")
def test_run(tmp_path_factory):
    """`.test` after a run of the workflow, which makes every product. Parallel workers share it."""
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "test_run"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.copytree(CHECKOUT / ".test", folder, ignore=shutil.ignore_patterns("results", ".*"))
            passes(snakemake(folder.parent, "--directory", folder, snakefile=CHECKOUT / "workflow/Snakefile"))
    return folder
