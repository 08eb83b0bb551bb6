"""sortig replaces or deletes only what sortig made."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from dna import random_bases, write_fasta
from runs import configure, fails_plainly, jobs, passes, snakemake, sortig, statuses

MEGAHITS = ">k141_0 flag=1 multi=2.0000 len=4\nACGT\n"


def project(folder, products=("index", "counts", "unitigs", "contigs"), **top):
    write_fasta(folder / "a.fa", [random_bases(1, 300)] * 4)
    configure(folder, k=15, k_list=[21], datasets={"x": {"files": "a.fa", "products": list(products)}}, **top)


def tree(folder):
    paths = (path for path in folder.rglob("*") if ".snakemake" not in path.parts and path.suffix != ".lock")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def assert_refused(folder, *phrases, arguments=()):
    before = tree(folder)
    assert not jobs(fails_plainly(snakemake(folder, *arguments), *phrases))
    assert tree(folder) == before


def put(path, text="mine\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_an_input_where_a_product_goes_is_refused(tmp_path):
    write_fasta(tmp_path / "x/unitigs.fa", [random_bases(1, 300)])
    configure(tmp_path, outdir=".", datasets={"x": {"files": "x/unitigs.fa", "products": ["unitigs"]}})
    assert_refused(tmp_path, "x/unitigs.fa: is an input")


@pytest.mark.parametrize(
    ("path", "top"),
    [
        ("results/x/unitigs.fa", {}),
        ("results/x/contigs.fa", {}),
        ("results/x/index/sequences.tsv", {}),
        ("results/x/counts", {}),
        ("results/x/logs/assemble.log", {}),
        ("results/x", {}),
        ("reports/datasets.tsv", {"outdir": "."}),
        ("reports/logs/expected.json", {"outdir": "."}),
        ("data/x/reference/manifest.json", {"tmpdir": "data"}),
        ("data/x/streams/0/mine.txt", {"tmpdir": "data"}),
        ("data/x/checkpoints/graph.npz", {"tmpdir": "data"}),
    ],
)
def test_a_users_file_in_the_way_is_refused_by_name(tmp_path, path, top):
    project(tmp_path, **top)
    put(tmp_path / path, MEGAHITS)
    assert_refused(tmp_path, f"{path}: was not made by sortig")


def test_files_beside_sortigs_own_stay(tmp_path):
    project(tmp_path, outdir=".", tmpdir="data")
    own = [
        "x/notes.txt",
        "x/index/mine.txt",
        "x/logs/mine.log",
        "reports/mine.tsv",
        "data/x/trash/a",
        "data/x/checkpoints/a",
    ]
    for path in own:
        put(tmp_path / path)
    passes(snakemake(tmp_path))
    assert statuses(tmp_path, ".") == {"x": "ok"}
    assert (tmp_path / "x/index/permutation.npy").exists()
    passes(snakemake(tmp_path, "--delete-all-output"))
    assert not (tmp_path / "x/contigs.fa").exists()
    assert all((tmp_path / path).read_text() == "mine\n" for path in own)


def test_what_the_user_adds_or_edits_after_a_run_is_the_users(tmp_path):
    project(tmp_path, ["counts", "unitigs"])
    passes(snakemake(tmp_path))
    put(plot := tmp_path / "results/x/counts/plot.png")
    assert "Nothing to be done" in passes(snakemake(tmp_path)).stdout
    passes(snakemake(tmp_path, "--forcerun", "merge"))
    assert plot.read_text() == "mine\n"

    unitigs = tmp_path / "results/x/unitigs.fa"
    unitigs.write_text(unitigs.read_text() + ">mine\nACGT\n")
    assert_refused(tmp_path, "unitigs.fa: has changed since sortig wrote it")
    unitigs.unlink()
    assert set(jobs(passes(snakemake(tmp_path)))) == {("unitigs", "x")}

    table = tmp_path / "results/reports/datasets.tsv"
    table.write_text(table.read_text() + "my note\n")
    fails_plainly(sortig(tmp_path, "report", "results"), "datasets.tsv: has changed")
    assert table.read_text().endswith("my note\n")


HOLD = """
import sys, pathlib
from sortig.results.locks import claim
claim(pathlib.Path(sys.argv[1]), sys.argv[2], "another folder")
print(flush=True)
input()
"""


@pytest.mark.parametrize(("root", "name"), [("out", ""), ("scratch", "x")])
def test_a_run_from_another_folder_is_refused_at_once(tmp_path, root, name):
    project(tmp_path / "second", ["histogram"], outdir="../out", tmpdir="../scratch")
    command = [sys.executable, "-c", HOLD, root, name]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        assert_refused(tmp_path / "second", f"../{root}", "in use by another run")
        passes(snakemake(tmp_path / "second", "--dry-run"))
        first.kill()
    passes(snakemake(tmp_path / "second"))


def test_a_run_holds_its_outdir_while_its_jobs_run(tmp_path):
    """The first run's input is a pipe, so it waits in `ingest` until the test feeds it."""
    for name in "first", "second":
        project(tmp_path / name, ["histogram"], outdir="../out")
    (pipe := tmp_path / "first/a.fa").unlink()
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(snakemake, tmp_path / "first")
        with pipe.open("w") as feed:
            second = snakemake(tmp_path / "second")
            feed.write(f">a\n{random_bases(2, 100)}\n")
        passes(first.result())
    assert not jobs(fails_plainly(second, "../out: is in use"))
    assert statuses(tmp_path, "out") == {"x": "ok"}
