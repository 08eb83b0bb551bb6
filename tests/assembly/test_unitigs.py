import random
import shutil
import subprocess
import tarfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from dna import canonical, random_bases, read_fasta, reverse_complement, write_fasta
from genomes import oriented, read_gfa, read_pairs, with_errors

from sortig import read_dataset
from sortig.config.settings import stage_settings
from sortig.errors import SortigError
from sortig.graph.compaction import Nodes
from sortig.graph.compactor import Compactor
from sortig.graph.unitigs import build_unitigs
from sortig.io import pages
from sortig.sequence.views import Sequences

GENOMES = Path(__file__).parents[3] / "shared" / "data" / "genomes.tar.xz"


def unitigs_of(folder, sequences, k, engine, min_count=1):
    dataset = read_dataset(write_fasta(folder / "in.fa", sequences), engine=engine)
    with engine.job("unitigs") as job:
        build_unitigs(dataset, stage_settings("unitigs", {"k": k, "min_count": min_count}), job).save(folder)
    return read_fasta(folder / "unitigs.fa"), job.recorder


def kmers_of(sequence, k):
    return [canonical(sequence[i : i + k]) for i in range(len(sequence) - k + 1)]


def check_against_brute_force(folder, sequences, k, engine, min_count=1):
    records, recorder = unitigs_of(folder, sequences, k, engine, min_count)
    summary = recorder.summary
    counts = Counter(kmer for sequence in sequences for kmer in kmers_of(sequence, k) if "N" not in kmer)
    kept = {kmer for kmer, count in counts.items() if count >= min_count}
    unitigs = list(records.values())
    assert sorted(kmer for unitig in unitigs for kmer in kmers_of(unitig, k)) == sorted(kept)
    assert (summary["unitigs"], summary["unitig_bases"]) == (len(unitigs), sum(map(len, unitigs)))

    def successors(kmer):
        return [kmer[1:] + base for base in "ACGT" if canonical(kmer[1:] + base) in kept]

    def joins(kmer):
        after = successors(kmer)
        return len(after) == 1 and len(successors(reverse_complement(after[0]))) == 1

    strands = {
        (str(n), strand): oriented(unitig, strand) for n, unitig in enumerate(unitigs) for strand in "+-"
    }
    starting = defaultdict(list)
    for end, sequence in strands.items():
        assert all(joins(sequence[i : i + k]) for i in range(len(sequence) - k))
        last = sequence[-k:]
        assert not joins(last) or successors(last)[0] in (sequence[:k], reverse_complement(last))
        starting[sequence[: k - 1]].append(end)
    overlaps = {(*end, *other) for end, s in strands.items() for other in starting[s[len(s) - k + 1 :]]}

    titled = set()
    for number, (title, unitig) in enumerate(records.items()):
        name, length, total, mean, *links = title.split()
        count = sum(counts[kmer] for kmer in kmers_of(unitig, k))
        assert (name, length, total) == (str(number), f"LN:i:{len(unitig)}", f"KC:i:{count}")
        assert float(mean.removeprefix("km:f:")) == pytest.approx(count / (len(unitig) - k + 1), abs=0.051)
        titled |= {(name, *link.split(":")[1:]) for link in links}
    assert titled == overlaps

    segments, links = read_gfa(folder / "unitigs.gfa")
    flip = {"+": "-", "-": "+"}
    once = {min((a, s, b, t), (b, flip[t], a, flip[s])) for a, s, b, t in overlaps}
    assert segments == {str(number): unitig for number, unitig in enumerate(unitigs)}
    assert sorted(min((a, s, b, t), (b, flip[t], a, flip[s])) for a, s, b, t, _ in links) == sorted(once)
    assert {link[4] for link in links} <= {k - 1}
    return unitigs


@pytest.mark.parametrize("k", [1, 3, 5, 9, 31, 33, 65, 255])
def test_tangled_sequences_match_brute_force(tmp_path, engine, k):
    rng = random.Random(k)
    genome, ring, arm = random_bases(k, 900), random_bases(k + 1, 400), random_bases(k + 2, 300)
    sequences = [
        genome,
        with_errors(rng, genome, 0.003),
        reverse_complement(genome[200:700]) + "N" + genome[:80],
    ]
    sequences += [ring * 2, arm + reverse_complement(arm), "A" * 300, "AC" * 200, "AT" * 200, "ACG" * 130]
    check_against_brute_force(tmp_path, sequences, k, engine)


@pytest.mark.parametrize("sequence", ["AACCGTAACC", "GGATCAGCTGATCC"], ids=["cycle", "hairpin"])
def test_cycle_and_hairpin_hold_each_kmer_once(tmp_path, engine, sequence):
    check_against_brute_force(tmp_path, [sequence], 5, engine)


def test_many_cycles_each_become_one_unitig(tmp_path, engine):
    rings = [random_bases(size, size) for size in (*range(20, 70), 5000)]
    unitigs = check_against_brute_force(tmp_path, [ring * 3 for ring in rings], 21, engine)
    assert sorted(map(len, unitigs)) == [len(ring) + 20 for ring in rings]


def test_min_count_and_small_pages(tmp_path, engine, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 200)
    reads = [read for pair in read_pairs(random_bases(1, 3000), 20, errors=0.02) for read in pair]
    assert len(check_against_brute_force(tmp_path, reads, 15, engine, min_count=2)) > 20


def test_no_kmers_give_empty_valid_files(tmp_path, engine):
    records, recorder = unitigs_of(tmp_path, ["ACGTACG"], 31, engine)
    assert records == {}
    assert read_gfa(tmp_path / "unitigs.gfa") == ({}, [])
    assert recorder.summary.pop("warnings") == ["no unitigs: no 31-mer occurs 1 or more times"]
    assert recorder.summary == {"unitigs": 0, "unitig_bases": 0, "empty": True}


def test_even_k_is_refused(tmp_path, engine):
    with pytest.raises(SortigError, match="k must be odd"):
        unitigs_of(tmp_path, ["ACGTACG"], 4, engine)


def tangle(k):
    """Forks, hairpins, loops of one node, and cycles that span many buckets."""
    rng, genome, arm = random.Random(k), random_bases(k, 30_000), random_bases(k + 2, 300)
    rings = [random_bases(size, size) * (2 + k // size) for size in (*range(3, 40), 700, 5000)]
    variant = with_errors(rng, genome[:9000], 0.003)
    return [genome, variant, arm + reverse_complement(arm), "A" * 300, "AT" * 200, *rings]


@pytest.mark.parametrize("k", [7, 21, 33, 127])
def test_many_buckets_give_the_same_bytes_as_one(tmp_path, engine, k, caplog):
    check_against_brute_force(tmp_path / "one", tangle(k), k, engine)
    tight = engine.but(gpu_memory=3_000_000 if k == 7 else 1_000_000)
    _, recorder = unitigs_of(tmp_path / "many", tangle(k), k, tight)
    assert "compact/buckets" in recorder.stages or k == 7
    assert not caplog.text
    for name in "unitigs.fa", "unitigs.gfa":
        assert (tmp_path / "many" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()
    assert not [*tmp_path.rglob("*.partial"), *engine.tmp_dir.rglob("bucket.*")]


def test_unitigs_are_numbered_by_the_lesser_kmer_of_their_ends(tmp_path, engine):
    unitigs = unitigs_of(tmp_path, tangle(21), 21, engine)[0].values()
    ends = [(canonical(unitig[:21]), canonical(unitig[-21:])) for unitig in unitigs]
    assert ends == sorted(ends)
    assert all(first <= last for first, last in ends)


def test_a_count_past_32_bits_keeps_its_value_in_a_bucket(device, tmp_path):
    device.scratch = tmp_path
    text = device.upload(np.array([0x1B << 56, *[0] * 11], np.uint64))
    kmer = Sequences(text, device.zeros(1, np.int64), device.full(1, 3, np.int32))
    compactor = Compactor(device, 3, room=0, allowance=0)
    compactor.add(Nodes(kmer, device.full(1, 2**40, np.int64)), single_kmers=True)
    assert device.download(compactor.finish().weight).tolist() == [2**40]


def up_to_strand_and_rotation(unitigs, k):
    return sorted(
        (len(unitig), min(kmers_of(unitig, k)) if unitig[: k - 1] == unitig[1 - k :] else canonical(unitig))
        for unitig in unitigs
    )


@pytest.fixture(scope="module")
def real_strains():
    if not GENOMES.exists():
        pytest.skip("needs the shared genomes")
    strains = []
    with tarfile.open(GENOMES, "r|xz") as archive:
        for member in archive:
            if member.name.endswith(".fa"):
                lines = archive.extractfile(member).read().decode().split(">")[1].splitlines()
                strains.append("".join(lines[1:])[:300_000])
            if len(strains) == 2:
                return strains


@pytest.mark.skipif(not shutil.which("bcalm"), reason="needs bcalm")
@pytest.mark.parametrize("k", [21, 31, 63])
@pytest.mark.parametrize("min_count", [1, 2], ids=["genomes", "reads"])
def test_unitigs_equal_bcalms_in_one_bucket_and_in_many(tmp_path, engine, real_strains, k, min_count):
    sequences = real_strains
    if min_count == 2:
        sequences = [read for pair in read_pairs(real_strains[0][:40_000], 20, errors=0.01) for read in pair]
    records, _ = unitigs_of(tmp_path, sequences, k, engine, min_count)
    options = f"-in in.fa -out peer -kmer-size {k} -abundance-min {min_count} -nb-cores 1 -minimizer-size 6"
    subprocess.run(["bcalm", *options.split()], cwd=tmp_path, check=True, capture_output=True)
    expected = read_fasta(tmp_path / "peer.unitigs.fa").values()
    assert len(expected) > 10
    assert up_to_strand_and_rotation(records.values(), k) == up_to_strand_and_rotation(expected, k)
    tight = engine.but(gpu_memory=3_000_000)
    in_many, recorder = unitigs_of(tmp_path / "many", sequences, k, tight, min_count)
    assert "compact/buckets" in recorder.stages
    assert in_many == records
