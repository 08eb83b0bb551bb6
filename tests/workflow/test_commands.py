"""The one-line commands and `sortig run`, as a user types them."""

import os
import shutil
import signal
import subprocess
import sys
import zlib

import pytest
import yaml
from dna import random_bases, read_fasta, reverse_complement, write_fasta
from runs import (
    CHECKOUT,
    configure,
    execute,
    fails_plainly,
    naive_counts,
    passes,
    product_bytes,
    report,
    snakemake,
    sortig,
    statuses,
    stored_counts,
)

from sortig import cli
from sortig import open_index
from sortig.cli import products
from sortig.commands import single_run

GENOME = random_bases(1, 2000)


def as_bcl2fastq_writes(text):
    """One BGZF block, and no end block."""
    data = zlib.compress(text.encode(), wbits=31)[10:]
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + (len(data) + 17).to_bytes(2, "little") + data


def only_sortig_speaks(run):
    return all(line.startswith("sortig: ") and '{"' not in line for line in run.stdout.splitlines()[:-1])


def test_count_shows_its_stages_and_where_the_result_is(tmp_path):
    folder = tmp_path / "my {runs}"
    write_fasta(folder / "gut é.fa", [GENOME, GENOME[:500]])
    (folder / "lane2.fa.gz").write_bytes(as_bcl2fastq_writes(f">a\n{GENOME[-500:]}\n"))
    line = "count", "gut é.fa", "lane*.gz", "-k", "21", "--min-count", "2", "-o", "out"
    run = passes(
        execute([sys.executable, "-m", "sortig", *line], folder, {"HOME": "/dev/null", "XDG_CACHE_HOME": ""})
    )
    assert run.stdout.splitlines()[-1] == "out/gut_e/counts" and only_sortig_speaks(run)
    assert all(
        text in run.stdout for text in ["] reading", "] sorting", "/dev/null/.cache: cannot be written"]
    )
    assert stored_counts(folder / "out/gut_e", 21) == naive_counts(21, *2 * [GENOME[:500], GENOME[-500:]])
    assert "lane2.fa.gz: has no BGZF end block" in report(folder, "datasets", "out")[0]["warnings"]
    assert {path.name for path in folder.iterdir()} == {"gut é.fa", "lane2.fa.gz", "out"}
    assert "up to date" in passes(sortig(folder, *line)).stdout


def test_index_fails_with_its_cause_and_then_passes(tmp_path):
    line = "index", "a.fa", "--seed", "12of19", "--name", "seeds", "-o", "out"
    fails_plainly(sortig(tmp_path, *line), "a.fa: No such file")
    assert not (tmp_path / "out").exists()
    write_fasta(tmp_path / "a.fa", ["AC!GT"])
    run = fails_plainly(sortig(tmp_path, *line), "a.fa")
    assert "has '!' in its sequence" in run.stdout.splitlines()[-1] and only_sortig_speaks(run)
    write_fasta(tmp_path / "a.fa", [GENOME])
    index = open_index(tmp_path / passes(sortig(tmp_path, *line)).stdout.splitlines()[-1])
    assert (index.seed, len(index.permutation)) == ("1110100110010101111", len(GENOME) - 18)


def test_assemble_gives_the_bytes_of_the_catalog_s_test_run(tmp_path):
    shutil.copytree(CHECKOUT / ".test", tmp_path / ".test", ignore=shutil.ignore_patterns("results", ".*"))
    passes(snakemake(tmp_path, "--directory", ".test", snakefile=CHECKOUT / "workflow/Snakefile"))
    folder = tmp_path / ".test"
    assert statuses(folder) == dict.fromkeys(["genome", "reads", "both", "mapped", "aligned"], "ok")
    run = passes(
        sortig(folder, "assemble", "-1", "data/reads_R1.fq.gz", "-2", "data/*_R2.fq.gz", "-o", "out")
    )
    assert run.stdout.splitlines()[-1] == "out/reads/contigs.fa" and only_sortig_speaks(run)
    assert product_bytes(folder / "out/reads").items() <= product_bytes(folder / "results/reads").items()
    (contig,), (genome,) = (
        read_fasta(folder / path).values() for path in ("out/reads/contigs.fa", "data/genome.fa")
    )
    assert len(contig) > 1900 and (contig in genome or reverse_complement(contig) in genome)
    kept = yaml.safe_load((folder / "out/.sortig/reads/config.yaml").read_text())
    assert kept["datasets"]["reads"]["r2"] == [str(folder / "data/reads_R2.fq.gz")]


def test_megahit_s_spellings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a_1", "a_2", "b_1", "b_2", "both", "c,d":
        (tmp_path / name).touch()
    calls = []
    monkeypatch.setattr(single_run, "run_config", lambda *given: calls.append(given) or True)
    line = "assemble -1 a_1,b_1 -2 a_2,b_2 --12 both -r c,d -t 3 --presets meta-large --min-count 4"
    monkeypatch.setattr(sys, "argv", f"sortig {line} --min-contig-len 500 --out-dir out".split())
    assert cli.main() == 0
    ((config, _, threads),) = calls
    dataset = config["datasets"]["a"]
    names = [list(map(os.path.basename, dataset[role])) for role in ("r1", "r2", "interleaved", "files")]
    assert names == [["a_1", "b_1"], ["a_2", "b_2"], ["both"], ["c,d"]]
    assert (threads, dataset["assembly_min_count"], dataset["min_contig_length"]) == (3, 4, 500)
    assert dataset["k_list"] == [27, 37, 47, 57, 67, 77, 87, 97, 107, 117, 127]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"files": ["x/GCF_1.2.fna.gz"]}, "GCF_1.2"),
        ({"files": ["my run (2).FASTQ"]}, "my_run_2"),
        ({"files": ["reports.fa"]}, "dataset"),
        ({"r1": ["S1_L001_R1_001.fastq.gz"], "r2": ["S1_L001_R2_001.fastq.gz"]}, "S1_L001"),
        ({"r1": ["SRR1_1.fq"], "r2": ["SRR1_2.fq"]}, "SRR1"),
        ({"r1": ["R1.fq"], "r2": ["R2.fq"]}, "R1"),
        ({"r1": ["r1.fq"], "r2": ["r2.fq"]}, "r1"),
        ({"r1": ["liver_r1.fq"], "r2": ["liver_r2.fq"]}, "liver"),
    ],
)
def test_a_dataset_is_named_after_its_first_file(files, name):
    assert making.dataset_name(files) == name


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --configfile missing.yaml", "missing.yaml: no such file"),
        ("run --configfile broken.yaml", "broken.yaml: is no valid config"),
        ("count /dev/stdin -o out", "/dev/stdin: is a pipe"),
        ("count . -o out", ".: is a folder"),
        ("count broken.yaml -k 256 -o out", "k must be a whole number from 1 to 255"),
        ("assemble -1 broken.yaml -o out", "-1 has 1 files and -2 has 0"),
    ],
)
def test_plain_messages(tmp_path, line, message):
    (tmp_path / "broken.yaml").write_text("datasets: [")
    fails_plainly(sortig(tmp_path, *line.split()), message)
    assert not (tmp_path / "out").exists()


def test_a_dry_run_names_a_missing_input_and_a_failed_run_dumps_no_command(tmp_path):
    write_fasta(tmp_path / "a.fa", ["AC!GT"])
    configure(tmp_path, products=["counts"], datasets={"a": {"files": "a.fa"}, "b": {"files": "typo*.fa"}})
    run = fails_plainly(snakemake(tmp_path, "--dry-run"), "dataset b would fail", "typo*.fa: No such file")
    assert "rule ingest" in run.stdout and not (tmp_path / "results").exists()
    assert '{"input"' not in fails_plainly(sortig(tmp_path, "run"), "dataset a failed").stdout


def test_ctrl_c_during_ingest(tmp_path):
    os.mkfifo(tmp_path / "slow.fa")
    with (
        subprocess.Popen(
            [sys.executable, "-m", "sortig", "count", "slow.fa", "-o", "out"],
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as run,
        open(tmp_path / "slow.fa", "w"),  # It opens once the job reads.
    ):
        os.killpg(run.pid, signal.SIGINT)
        printed = run.communicate(timeout=60)[1]
    assert run.returncode == 130 and printed.endswith("sortig: interrupted\n") and "Traceback" not in printed
    assert statuses(tmp_path, "out") == {"slow": "failed"}
