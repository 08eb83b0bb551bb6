"""BAM files, written and read, as samtools and the binners' tools see them."""

import gzip
import random
import shutil
import subprocess

import pandas as pd
import pytest
from dna import random_bases, reverse_complement, write_fasta
from genomes import read_pairs, with_errors
from reads import Read, named, needs_samtools, read_fastq, records, samtools, write_fastq, write_mates

from sortig import Engine, SortigError, clean_reads, map_reads, read_dataset
from sortig.io import bam, bam_index, sorted_rows

COPY = random_bases(9, 900)
CONTIGS = {
    "a": random_bases(1, 20_000) + COPY + random_bases(2, 15_000),
    "unused": random_bases(3, 400),
    "b": random_bases(4, 3000) + COPY + "N" * 9 + random_bases(5, 3000),
}
A, B = CONTIGS["a"], CONTIGS["b"]
NOT_PRIMARY = bam.SECONDARY | bam.SUPPLEMENTARY
SPECIAL = {
    "deletion": (A[1000:1060] + A[1066:1120], reverse_complement(A[1200:1300])),
    "insertion": (A[2000:2100], reverse_complement(A[2200:2250] + "TTGCA" + A[2250:2310])),
    "clipped": (
        A[3000:3080] + "".join(map(reverse_complement, A[3080:3110])),
        reverse_complement(A[3200:3300]),
    ),
    "chimera": (A[4000:4090] + B[500:560], reverse_complement(A[4200:4300])),
    "unknown": (A[5000:5040] + "N" + A[5041:5100], reverse_complement(A[5200:5300])),
    "lone": (random_bases(6, 100), B[1000:1100]),
    "apart": (A[6000:6100], reverse_complement(B[1500:1600])),
    "foreign": (random_bases(7, 100), ""),
    "repeat": (COPY[100:200], reverse_complement(COPY[400:500])),
    "anchored": (A[19_800:19_900], reverse_complement(COPY[:100])),
}
PAIRS = named(read_pairs(A, 6, errors=0.01) + read_pairs(B.replace("N", "A"), 12, errors=0.01))
PAIRS += [pair for name, own in SPECIAL.items() for pair in named([own], name)]


def mapped(folder, engine, contigs=CONTIGS, **files):
    reads = read_dataset(**files or write_mates(folder, PAIRS), name="s", engine=engine)
    mapping = map_reads(write_fasta(folder / "target.fa", contigs), reads, engine=engine)
    mapping.save_bam(folder / "s.bam")
    return folder / "s.bam", mapping


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return mapped(tmp_path_factory.mktemp("bam"), Engine("cpu", threads=2))


@needs_samtools
def test_samtools_finds_nothing_to_mend(made):
    path, target = made[0], made[0].with_name("target.fa")
    samtools("quickcheck", path)
    assert "different NM" not in samtools("calmd", path, target).stderr
    samtools("sort", "-o", again := path.with_name("sorted.bam"), path)
    assert records(again) == records(path)
    samtools("sort", "-n", "-o", by_name := path.with_name("named.bam"), path)
    samtools("fixmate", by_name, again)
    primary = (records(own, "-F", NOT_PRIMARY) for own in (by_name, again))
    for ours, theirs in zip(*primary, strict=True):
        assert ours[:8] == theirs[:8] and (ours.insert == theirs.insert or not ours.flag & bam.PROPER)


@needs_samtools
def test_every_read_is_there_once_as_it_was_given(made):
    found = {}
    for own in (own for own in records(made[0]) if not own.flag & NOT_PRIMARY):
        bases, qualities = (text.strip("*") for text in (own.bases, own.qualities))
        if own.flag & bam.REVERSE:
            bases, qualities = reverse_complement(bases), qualities[::-1]
        title = f"{own.name}/{own.flag >> 6 & 3} x y"
        assert title not in found and own.tags["RG"] == "s"
        found[title] = Read(title, bases, qualities)
    assert set(found.values()) == {own for pair in PAIRS for own in pair}


@needs_samtools
def test_gaps_clips_parts_and_qualities(made):
    found = {(own.name[:-1], own.flag): own for own in records(made[0]) if own.name[:-1] in SPECIAL}
    assert found["deletion", 99].cigar in {f"{n}M6D{114 - n}M" for n in range(56, 61)}
    assert found["insertion", 147].cigar in {f"{n}M5I{110 - n}M" for n in range(46, 51)}
    assert found["clipped", 99][3:6] == (3001, 60, "80M30S")
    assert (found["unknown", 99].cigar, found["unknown", 99].tags["NM"]) == ("100M", "1")
    main, part = found["chimera", 99], found["chimera", 99 + bam.SUPPLEMENTARY]
    assert main.tags["SA"].split(",")[:4] == ["b", str(part.position), "+", part.cigar]
    assert part.tags["SA"].split(",")[:4] == ["a", "4001", "+", main.cigar]
    assert found["lone", 69][2:4] == found["lone", 137][2:4] == ("b", 1001)
    assert found["apart", 97][6:9] == ("b", 1501, 0)
    assert [own.name for own in records(made[0])[-2:]] == ["foreign0"] * 2
    assert found["repeat", 99].quality == 0 and found["anchored", 147].quality >= 30


@needs_samtools
@pytest.mark.parametrize("kind", ["bai", "csi"])
def test_the_index_finds_what_samtools_own_finds(tmp_path, engine, monkeypatch, kind):
    if kind == "csi":
        monkeypatch.setattr(bam_index, "BAI_DEPTH", 0)
    path, _ = mapped(tmp_path, engine)
    assert [own.name for own in tmp_path.glob("s.bam.*")] == [f"s.bam.{kind}"]
    samtools("index", theirs := shutil.copy(path, tmp_path / "theirs.bam"))
    assert samtools("idxstats", path).stdout == samtools("idxstats", theirs).stdout
    for region in "a:1-50", "a:16380-16390", "a:16385-16385", "a:32769-40000", "unused", "b:1001-1001", "*":
        assert records(path, region) == records(theirs, region)


def test_bytes_depend_on_no_backend_budget_or_layout(tmp_path, engine, made, bounded_cpu, monkeypatch):
    monkeypatch.setattr(sorted_rows, "MOST_PART_BYTES", 50_000)
    both = write_fastq(tmp_path / "both.fq", [own for pair in PAIRS for own in pair])
    path, _ = mapped(tmp_path, engine.but(gpu_memory=4_000_000), interleaved=both)
    for name in "s.bam", "s.bam.bai":
        assert path.with_name(name).read_bytes() == made[0].with_name(name).read_bytes()


@pytest.mark.skipif(not shutil.which("jgi_summarize_bam_contig_depths"), reason="needs MetaBAT")
def test_jgi_and_coverm_find_our_depth(made):
    from pycoverm import get_coverages_from_bam

    path, ours = made[0], made[1].depth["s"].tolist()
    subprocess.run(["jgi_summarize_bam_contig_depths", "--outputDepth", f"{path}.tsv", path], check=True)
    assert pd.read_table(f"{path}.tsv")["s.bam"].tolist() == pytest.approx(ours, rel=0.01)
    assert get_coverages_from_bam([str(path)])[1][:, 0].tolist() == pytest.approx(ours, rel=0.03)


@needs_samtools
def test_a_high_quality_means_the_right_place(tmp_path, engine):
    rng = random.Random(2)
    copies = (with_errors(rng, COPY, rng.choice([0, 0.003, 0.01, 0.03])) for _ in range(40))
    genome = "".join(own + random_bases(rng, rng.choice([0, 300])) for own in copies)
    starts = [rng.randrange(len(genome) - 100) for _ in range(8000)]
    reads = (
        Read(f"{n}_{at}", with_errors(rng, genome[at : at + 100], 0.005), "I" * 100)
        for n, at in enumerate(starts)
    )
    path, _ = mapped(tmp_path, engine, {"g": genome}, files=write_fastq(tmp_path / "reads.fq", reads))
    misplaced = [(own.quality, abs(own.position - int(own.name.split("_")[1])) > 20) for own in records(path)]
    sure = [is_wrong for quality, is_wrong in misplaced if quality >= 30]
    assert len(sure) > 2000 and sum(sure) <= len(sure) / 1000 and sum(own for _, own in misplaced) > 1000


@pytest.mark.parametrize(
    ("contig", "title", "cause"),
    [
        ("a,b", "r", "target.fa: SAM does not allow the name 'a,b'"),
        ("*a", "r", r"target.fa: SAM does not allow the name '\*a'"),
        ("a", "r@1 x", "reads.fq: SAM does not allow the read name 'r@1'"),
        ("a", "r" * 255, "reads.fq: SAM does not allow the read name 'rrr"),
    ],
)
def test_names_that_sam_does_not_allow(tmp_path, contig, title, cause):
    reads = write_fastq(
        tmp_path / "reads.fq", [Read("good", A[:80], "I" * 80), Read(title, A[:80], "I" * 80)]
    )
    with pytest.raises(SortigError, match=cause):
        mapped(tmp_path, Engine("cpu"), {contig: A}, files=reads)
    assert not list(tmp_path.glob("*.bam*"))


@needs_samtools
@pytest.mark.parametrize("role", ["files", "interleaved"])
def test_a_bam_file_is_read_as_samtools_fastq_gives_it(tmp_path, made, role):
    samtools("sort", *["-n"] * (role != "files"), "-o", path := tmp_path / "in.bam", made[0])
    (tmp_path / "theirs.gz").write_bytes(gzip.compress(samtools("fastq", path).stdout.encode()))
    clean_reads(read_dataset(**{role: path}), trim=False).save(tmp_path)
    ours = [read_fastq(own) for own in sorted((tmp_path / "reads").iterdir())]
    ours = [own for pair in zip(*ours, strict=True) for own in pair]
    assert [own for own in ours if own.bases] == [
        own for own in read_fastq(tmp_path / "theirs.gz") if own.bases
    ]


def test_a_damaged_bam_file_is_refused(tmp_path, made):
    text, rng = gzip.decompress(made[0].read_bytes())[:3000], random.Random(0)
    for cut in 3, 20, 2999:
        (path := tmp_path / "cut.bam").write_bytes(gzip.compress(text[: cut + 1]))
        with pytest.raises(SortigError, match=r"cut\.bam: "):
            read_dataset(path)
    for _ in range(40):
        at = rng.randrange(4, 600)
        path.write_bytes(gzip.compress(text[:at] + rng.randbytes(2) + text[at + 2 :]))
        with pytest.raises(SortigError, match=r"cut\.bam: "):
            read_dataset(path)
