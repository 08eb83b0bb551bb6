import fcntl
import os
import shutil

import pytest
from dna import write_fasta
from runs import CHECKOUT, A, B, configure, jobs, passes, snakemake


def made_once(tmp_path_factory, name, make):
    """A folder that parallel workers share."""
    root = tmp_path_factory.getbasetemp()
    folder = (root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / name
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            make(folder)
    return folder


@pytest.fixture(scope="session")
def test_run(tmp_path_factory):
    """`.test` after a run of the workflow, which makes every product."""

    def run(folder):
        shutil.copytree(CHECKOUT / ".test", folder, ignore=shutil.ignore_patterns("results", ".*"))
        passes(snakemake(folder.parent, "--directory", folder, snakefile=CHECKOUT / "workflow/Snakefile"))

    return made_once(tmp_path_factory, "test_run", run)


@pytest.fixture
def finished(tmp_path_factory, tmp_path):
    """A project whose dataset `x` has the 15-mer counts of A, from `a.fa`. B lies in `b.fa`."""

    def run(folder):
        configure(folder, k=15, files="a.fa", products=["counts"], datasets={"x": None})
        write_fasta(folder / "a.fa", [A])
        write_fasta(folder / "b.fa", [B])
        assert all("reason: Missing output files" in own for own in jobs(passes(snakemake(folder))).values())

    shutil.copytree(made_once(tmp_path_factory, "finished", run), tmp_path, dirs_exist_ok=True)
    return tmp_path
