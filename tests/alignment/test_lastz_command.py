"""`sortig-lastz` beside `lastz`, on the same command lines."""

import io
import os
import random
import re
import shutil
import signal
import subprocess
import sys

import pytest
from dna import random_bases, write_fasta
from related import aligned_pairs, diverged, flipped, read_paf, related_genomes
from two_bit import two_bit

from sortig import align_genomes
from sortig.cli.main import execute

pytestmark = pytest.mark.skipif(not shutil.which("lastz"), reason="needs lastz")

CACTUS = "--format=paf:wfmash --ambiguous=iupac,100,100 --queryhspbest=100000"
CACTUS_SETS = [
    "--step=2 --ydrop=3000 --notransition",
    "--step=5 --ydrop=3000",
    "--step=4 --ydrop=3500 --hspthresh=2800",
    "--step=3 --ydrop=3500 --hspthresh=2600 --gappedthresh=2800",
    "--step=2 --ydrop=4000 --hspthresh=2400 --gappedthresh=2600",
    "--step=1 --ydrop=4000 --hspthresh=2200 --gappedthresh=2400",
]
CHAINS = "K=2400 H=2000 L=3000 Y=9400 --traceback=800.0M"
COMMAND = [sys.executable, "-c", "import sys, sortig.cli.main as own; sys.exit(own.lastz_main())"]
TARGET, QUERY = related_genomes(11)
SHARED = [random_bases(seed, 400) for seed in range(3)]
"""Blocks that have one best alignment each, so that both tools write the same text."""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    write_fasta(tmp_path / "target.fa", {f"{name}|x y": text for name, text in TARGET.items()})
    write_fasta(tmp_path / "query.fa", QUERY)
    a, b, c = SHARED
    changed = a[:100] + flipped(a[100]) + a[101:200] + "N" + a[201:]
    ours = {"one": "N" * 50 + a + "N" * 900 + b, "two": c.lower() + "N" * 900 + b}
    theirs = {"p": changed, "q": "N" * 30 + flipped(b[:190] + b[201:]), "r": c}
    for name, records in ("t", ours), ("q", theirs):
        (tmp_path / f"{name}.2bit").write_bytes(two_bit(records))
        write_fasta(tmp_path / f"{name}.fa", {f"{key}|{name}:1 id=x{key}": records[key] for key in records})
    (tmp_path / "names").write_text("p\nr\n")


def ours(line, backend="cpu"):
    assert execute(["align", *line.split(), "--output=out", "--backend", backend], is_lastz=True) == 0
    with open("out") as file:
        return file.read()


def theirs(line):
    return subprocess.check_output(["lastz", *line.split()], text=True)


def pairs_of(tool, *arguments):
    return set(aligned_pairs(read_paf(tool(*arguments))))


def agree(line, backend="cpu"):
    one, two = pairs_of(ours, line, backend), pairs_of(theirs, line)
    assert len(one & two) >= 0.99 * max(len(one), len(two)) > 500
    return one


def test_queryhspbest_orders_the_anchors_of_tandem_repeats_as_in_lastz(tmp_path, engine):
    rng = random.Random(21)
    units = ["".join(rng.choices("AAATTTCG", k=rng.randint(5, 30))) for _ in range(4)]
    for name in "target", "query":
        text = "".join(rng.choice(units) * rng.randint(1, 4) for _ in range(12))
        write_fasta(tmp_path / f"{name}.fa", {name: text})
    line = "target.fa query.fa --format=paf:wfmash --ydrop=3000"
    assert len(agree(f"{line} --queryhspbest=100000", engine.backend) ^ agree(line, engine.backend)) > 300


@pytest.mark.parametrize("options", CACTUS_SETS)
def test_cactus_s_command_lines(engine, options):
    files = "target.fa[multiple][nameparse=darkspace] query.fa[nameparse=darkspace]"
    agree(f"{files} {CACTUS} {options}", engine.backend)


@pytest.mark.parametrize(
    "options",
    [
        CHAINS,
        "O=600 E=150 T=2 Z=2 X=700 Y=15000 C=0 M=0",
        "--gap=200,50 --strand=minus",
        "--strand=plus T=3",
        "--queryhspbest=2 --ydrop=1000",
    ],
)
def test_options_change_the_pairs_as_in_lastz(engine, options):
    line = "target.fa[multiple] query.fa --format=paf:wfmash"
    assert agree(f"{line} {options}", engine.backend) != pairs_of(theirs, line)


@pytest.mark.parametrize(
    "files",
    [
        "t.fa[multiple] q.fa",
        "t.fa[multiple,nameparse=darkspace] q.fa[nameparse=alphanum]",
        "t.fa[multiple][unmask] q.fa[nameparse=tag:id=]",
        "t.2bit/one[21,1700][multiple] q.2bit/q[11,400][multiple]",
        "t.2bit/two[unmask] q.2bit[subset=names]",
        "t.2bit[multi] q.fa[51..]",
        "mine::t.2bit/one q.2bit/p[31#300]",
    ],
)
def test_file_actions_give_lastz_s_names_and_places(files):
    line = (
        f"{files} --format=general:name1,size1,zstart1,end1,name2,size2,strand2,zstart2,zstart2+,end2+,score"
    )
    assert ours(line) == theirs(line) and len(ours(line).splitlines()) > 1


@pytest.mark.parametrize(
    "form",
    [
        *("paf:minimap2", "paf:wfmash", "maf-", "axt", "general", "general-:name1,start2+,text1,text2"),
        "general:nmatch,nmismatch,npair,ncolumn,ngap,cgap,cigar,cigarx,diagonal,continuity,gaprate,number",
    ],
)
def test_formats_are_lastz_s(engine, form):
    line = f"t.2bit/one[21,1700] q.2bit --format={form}"
    assert ours(line, engine.backend).split() == re.sub("(?m)^#( .*)?$", "", theirs(line)).split()


def test_axt_plus_has_lastz_s_comments():
    line = f"t.2bit/one[21,1700][multiple] q.2bit/q[multiple] {CHAINS} --format=axt+"
    assert ours(line).splitlines()[2:] == theirs(line).splitlines()[2:]


@pytest.mark.parametrize("option", ["n", "iupac,50", "iupac,100,100"])
@pytest.mark.parametrize("stage", ["--gapped", "--nogapped"])
def test_ambiguous_letters_score_as_in_lastz(tmp_path, engine, option, stage):
    a, b, _ = SHARED
    write_fasta(tmp_path / "a.fa", {"a": a + "NNN" + b[:200] + "NN" + b[202:]})
    write_fasta(tmp_path / "b.fa", {"b": a + "NNN" + b})
    line = f"a.fa b.fa --ambiguous={option} {stage} --format=general:start1,end1,start2,end2,score"
    assert ours(line, engine.backend) == theirs(line)


def test_inner_finds_what_lies_between_alignments(tmp_path, engine):
    rng = random.Random(3)
    blocks = [random_bases(rng, size) for size in (500, 38, 500, 38, 500, 38)]
    weak = ["".join(flipped(c) if at % 8 == 7 else c for at, c in enumerate(own)) for own in blocks]
    sides = blocks, [weak[at] if at % 2 else own for at, own in enumerate(blocks)]
    one, two = ("".join(own + random_bases(rng, 900) for own in side) for side in sides)
    write_fasta(tmp_path / "a.fa", {"a": one})
    write_fasta(tmp_path / "b.fa", {"plus": two, "minus": flipped(two)})
    line = "a.fa b.fa --format=paf:wfmash"
    assert len(agree(f"{line} H=2000", engine.backend)) > len(agree(line, engine.backend)) + 100


def test_self_gives_both_images_and_no_diagonal(tmp_path, engine):
    rng = random.Random(5)
    copies = SHARED[0], diverged(rng, SHARED[0], 0.1), flipped(diverged(rng, SHARED[0], 0.1))
    write_fasta(tmp_path / "a.fa", {"a": "".join(own + random_bases(rng, 700) for own in copies)})
    found = agree("a.fa --self --format=paf:wfmash", engine.backend)
    assert not any(strand == "+" and ours == theirs for *_, strand, ours, theirs in found)
    assert align_genomes("a.fa", self=True, engine=engine).table["strand"].tolist() == list("++---")


def test_pypi_s_readers_take_the_pipelines_output():
    from bx.align import axt, maf
    from readpaf import parse_paf

    files = "target.fa[multiple] query.fa"
    records = list(parse_paf(io.StringIO(ours(f"{files} --format=paf:minimap2"))))
    expected = [(own.tags["AS"].value, own.target_start, own.target_end) for own in records]
    assert len(expected) > 5 and all(own.tags["cg"].value.endswith("M") for own in records)
    for reader, form in (axt.Reader, "axt+"), (maf.Reader, "maf"):
        blocks = reader(io.StringIO(ours(f"{files} --format={form}")))
        assert [
            (int(own.score), own.components[0].start, own.components[0].end) for own in blocks
        ] == expected


def run(line, **options):
    env = os.environ | {"TMPDIR": os.getcwd()}
    return subprocess.run([*COMMAND, *line.split()], capture_output=True, text=True, env=env, **options)


def test_the_entry_point_prints_only_alignments_and_leaves_nothing(tmp_path):
    before = set(tmp_path.iterdir())
    ran = run("t.2bit/one --format=general", input=(tmp_path / "q.fa").read_text())
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, theirs("t.2bit/one q.fa --format=general"), "")
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("t.2bit/one[9,3] q.fa", "the subrange 9..3"),
        ("t.2bit/one[1,99999] q.fa", "past the 1,750 bases of one"),
        ("t.2bit/three q.fa", "no sequence named three"),
        ("t.2bit/one t.2bit[subset=names]", "no sequence named p"),
        ("t.2bit/one t.2bit[subset=/dev/null]", "/dev/null: names no sequence"),
        ("t.2bit/one q.fa Q=names", "names: needs a line of A, C"),
        ("t.2bit/one q.fa[revcomp]", "[revcomp]"),
        ("t.2bit/one q.fa --chain", "no option --chain"),
        ("t.2bit/one q.fa M=254", "no option --masking (M)=254"),
        ("t.2bit/one q.fa C=2", "no option C=2"),
        ("t.2bit/one q.fa --format=general:shingle", "no field 'shingle'"),
        ("t.2bit/one q.fa K=x", "--hspthresh"),
    ],
)
def test_a_bad_line_is_named_and_leaves_no_output(tmp_path, line, named):
    before = set(tmp_path.iterdir())
    ran = run(f"{line} --output=out")
    assert (ran.returncode, ran.stdout) == (1, "") and named in ran.stderr and "Traceback" not in ran.stderr
    assert set(tmp_path.iterdir()) == before
