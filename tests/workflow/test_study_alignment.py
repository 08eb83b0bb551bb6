"""Alignments through the workflow, and through `sortig align`."""

import os
import subprocess
import sys

import pytest
from dna import random_bases, reverse_complement, write_fasta
from runs import configure, fails_plainly, jobs, passes, product_bytes, report, snakemake, sortig
from two_bit import two_bit

from sortig.config.project import load_config
from sortig.config.settings import stage_settings
from sortig.errors import SortigError

GENOME = random_bases(1, 3000)
SCORES = "gap_open_penalty = 100\n  A C G T\n"
SCORES += "A 50 -90 -90 -90\nC -90 50 -90 -90\nG -90 -90 50 -90\nT -90 -90 -90 50\n"


def study(**keys):
    datasets = {"a": {"files": "a.2bit"}, "b": {"files": "b.fa"}, "c": {"files": "c.fa"}}
    return {
        "datasets": datasets,
        "studies": {"s": {"target": "a", "datasets": ["b", "c"], "products": ["alignment"]} | keys},
    }


@pytest.fixture(autouse=True)
def genomes(tmp_path):
    (tmp_path / "a.2bit").write_bytes(two_bit({"chr": GENOME}))
    write_fasta(tmp_path / "b.fa", {"b1": reverse_complement(GENOME[500:1000] + GENOME[1010:1510])})
    write_fasta(tmp_path / "c.fa", {"c1": random_bases(2, 500)})
    (tmp_path / "my.scores").write_text(SCORES)


def test_study_in_shards_with_a_scoring_file(tmp_path):
    configure(tmp_path, shards=2, **study(scores="my.scores"))
    assert ("seed", "s") in jobs(passes(snakemake(tmp_path)))
    made = {str(path): data.decode() for path, data in product_bytes(tmp_path / "results/s").items()}
    assert made["alignment/b.paf"].startswith(
        "b1\t1000\t0\t1000\t-\tchr\t3000\t500\t1510\t1000\t1010\t255\tAS:i:49600\t"
    )
    assert made["alignment/c.paf"] == ""
    assert made["alignments.tsv"].splitlines()[1:] == ["b\t1\t1000\t1.0000", "c\t0\t0\t0.0000"]
    row = report(tmp_path, "datasets")[-1]
    assert (row["status"], row["aligned_bases"], row["identity"]) == ("ok", "1000", "1.0000")
    assert "c: nothing aligns" in row["warnings"]
    configure(tmp_path, **study(scores="my.scores"))
    assert not jobs(passes(snakemake(tmp_path)))
    (tmp_path / "my.scores").write_text(SCORES.replace("100", "200"))
    assert ("align", "s") in jobs(passes(snakemake(tmp_path, "--dry-run")))


def test_align_prints_only_the_alignments_and_leaves_nothing(tmp_path):
    before = set(tmp_path.iterdir())
    command = [
        sys.executable,
        "-m",
        "sortig",
        "align",
        "a.2bit",
        "b.fa",
        "--format=axt",
        "K=2400",
        "Y=500",
        "--seed=match12",
    ]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    printed = subprocess.run(
        command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    ).stdout
    assert [line.split()[:2] for line in printed.splitlines()[::4]] == [["0", "chr"], ["1", "chr"]]
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["a.2bit", "b.fa", "--chain"], "no option --chain"),
        (["a.2bit[unmask]", "b.fa", "-o", "out"], "aligns whole files"),
        (["a.2bit", "b.fa", "--format=lav"], "not 'lav'"),
        (["a.2bit", "b.fa", "--scores=none"], "none: No such file"),
    ],
)
def test_what_is_not_built_is_refused_by_name(tmp_path, words, named):
    fails_plainly(sortig(tmp_path, "align", *words), named)


def test_defaults_follow_the_scores_as_lastz_s_do(tmp_path):
    keys = (
        load_config(study(scores=tmp_path / "my.scores", hspthresh=2000)).entries["s"].products["alignment"]
    )
    settings = stage_settings("alignment", keys)
    assert (settings.xdrop, settings.ydrop, settings.gappedthresh) == (500, 9100, 2000)
    with pytest.raises(SortigError, match="study s: an alignment's seed may span 31 bases"):
        load_config(study(seed="1" * 32))


def test_an_alignment_in_another_format_goes_once_it_is_out_of_date(tmp_path):
    def formats_after(form):
        passes(sortig(tmp_path, "align", "a.2bit", "b.fa", "-o", "out", "--format", form))
        return sorted(path.name for path in (tmp_path / "out/b_on_a/alignment").iterdir())

    assert (formats_after("paf"), formats_after("axt")) == (["b.paf"], ["b.axt", "b.paf"])
    write_fasta(tmp_path / "b.fa", {"b1": GENOME[:900]})
    assert formats_after("maf") == ["b.maf"]
    assert report(tmp_path, "datasets", "out")[-1]["aligned_bases"] == "900"
