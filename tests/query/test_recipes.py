"""Runs the examples of the README and the manual as they are written, on a small genome."""

import gzip
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from itertools import product
from pathlib import Path

import pytest
import yaml
from dna import random_bases, read_fasta, reverse_complement, write_fasta
from oracles import occurrences

import sortig
from sortig.config.project import load_config

SORTIG = 'sortig() { "$0" -m sortig "$@"; }\n'
DOCS = Path(__file__).parents[2] / "docs"
PEERS = ["bedtools", "kmc_tools", "metabat2", "Bandage"]
LANDMARKS = ["AGCTTTTCATTCTGACTGCAACGGGCAATATGTCTCTGTG", "AGAGTTTGATCATGGCTCAG", "AAGTCGTAACAAGGTAACC"]


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def write_inputs(folder):
    rng = random.Random(0)
    genome = "".join(random_bases(rng, 1500) + landmark for landmark in LANDMARKS) + random_bases(rng, 1500)
    write_fasta(folder / "genome.fa", {"chr": genome})
    fragments = [genome[start : start + 250] for start in range(0, len(genome) - 250, 5)]
    for mate, strands in enumerate([fragments, map(reverse_complement, fragments)], 1):
        reads = "".join(f"@r\n{strand[:60]}\n+\n{'I' * 60}\n" for strand in strands)
        (folder / f"reads_{mate}.fq.gz").write_bytes(gzip.compress(reads.encode()))
    return genome


@pytest.fixture
def genome(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(sortig.__file__).parents[1]), prepend=os.pathsep)
    return write_inputs(tmp_path)


def run(script):
    return subprocess.check_output(["sh", "-ec", SORTIG + script, sys.executable], text=True)


def test_the_readme_s_commands_run(genome):
    write_fasta(Path("primers.fa"), {"27F": "AGAGTTTGATCMTGGCTCAG"})
    write_fasta(Path("other.fa"), {"other": reverse_complement(genome[1000:3000])})
    for day, mate in product("12", "12"):
        shutil.copy(f"reads_{mate}.fq.gz", f"day{day}_L001_R{mate}.fq.gz")
    Path("my.yaml").write_text(examples("../README.md", "yaml")[0])
    printed = run("".join(script for script in examples("../README.md", "sh") if script.startswith("sortig")))
    assert {"asm/reads/contigs.fa", "kmers/reads/counts", "ref/genome/index"} <= set(printed.splitlines())
    assert f"chr\t{genome.index(LANDMARKS[1])}\t" in printed
    assert "cg:Z:2000=" in Path("other.paf").read_text()
    assert all(Path("results/gut", name).exists() for name in ("contigs.fa", "depth.tsv", "distances.tsv"))


def test_the_page_of_commands_runs(genome):
    printed = run("".join(examples("commands.md", "sh"))).splitlines()
    assert printed[:2] == ["out/solid/counts", "out/seeds/index"]
    assert sortig.open_counts("project/results/genome").total == len(genome) - 30


def test_the_page_on_alignment_runs(genome):
    shutil.copy("genome.fa", "target.fa")
    write_fasta(Path("query.fa"), {"query": genome[1000:3000]})
    Path("config.yaml").write_text(examples("alignment.md", "yaml")[0])
    scripts = f"PATH={shlex.quote(sysconfig.get_path('scripts'))}:$PATH\n"
    printed = run(scripts + "".join(examples("alignment.md", "sh")) + "sortig run").splitlines()
    for path in printed[0], "results/synteny/alignment/query.axt", "chunk.axt":
        assert Path(path).read_text().count(genome[1000:3000]) == 2
    assert "# sortig" in Path("chunk.axt").read_text() and "cg:Z:2000=" in Path("chunk.paf").read_text()


def test_the_page_on_reads_runs(genome):
    write_fasta(Path("host.fa"), {"host": genome[:2000]})
    reads, bam, depths = run("".join(examples("reads.md", "sh"))).splitlines()[-3:]
    kept = gzip.decompress(Path("out/reads/reads/R1.fastq.gz").read_bytes()).decode()
    assert genome[3000:3060] in kept and genome[1000:1060] not in kept
    assert Path(reads).exists() and Path(f"{bam}.bai").exists()
    assert Path(depths).read_bytes() == (Path(bam).parents[1] / "depth.tsv").read_bytes()


def test_documented_examples_run(genome):
    Path("recipes.yaml").write_text(examples("recipes.md", "yaml")[0])
    for script in examples("recipes.md", "sh"):
        # GenomeScope's model needs far more reads than these.
        if "genomescope" not in script and all(shutil.which(peer) for peer in PEERS if peer in script):
            run(script)
    primers = read_fasta(Path("primers.fa")) | {"27F": LANDMARKS[1]}
    assert Path("primers.bed").read_text().splitlines() == occurrences({"chr": genome}, primers) != []

    names = {}
    exec("\n".join(examples("api.md", "python")), names)
    assert names["counts"][0] > 0 == names["counts"][1]
    assert "27F" in names["hits"]["name"].tolist()
    assert names["diagonals"].tolist().count(1500) == len(LANDMARKS[0]) - 18


def test_the_settings_in_the_tables_of_flags_are_valid():
    tables = (DOCS / "recipes.md").read_text("utf-8").partition("## From KMC's flags")[2]
    rows = [re.findall(r"`(\w+: [^`]+)`", row) for row in tables.splitlines()]
    assert sum(map(bool, rows)) > 5
    for settings in filter(None, rows):
        given = yaml.safe_load("\n".join(settings))
        load_config({"products": ["contigs"], "files": "a.fq", "datasets": {"a": {}}} | given)
