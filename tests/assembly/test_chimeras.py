"""Two well-read flanks, and between them a short stretch that one read from each side reaches."""

import pytest
from dna import random_bases, reverse_complement, write_fasta
from genomes import assemble_files, occurs_in


def unlike(bases):
    return reverse_complement(bases)[::-1]


def assemble_flanks(folder, engine, left, right, *single_reads):
    reads = [flank[at : at + 150] for flank in (left, right) for at in range(0, len(flank) - 149, 10)]
    return assemble_files(
        folder, [write_fasta(folder / "in.fa", [*reads * 2, *single_reads])], engine
    ).contigs


@pytest.mark.parametrize(("repeat_length", "reach"), [(21, 90), (30, 90), (50, 90), (22, 30)])
@pytest.mark.parametrize("seed", [0, 10, 20])
def test_loci_that_share_a_short_repeat_stay_apart(tmp_path, engine, seed, repeat_length, reach):
    left, right = random_bases(seed, 2000), random_bases(seed + 1, 1500)
    repeat = random_bases(seed + 2, repeat_length)
    leaving = left[-reach:] + repeat + unlike(right[:10])
    joining = unlike(left[-10:]) + repeat + right[:reach]
    longer, shorter = assemble_flanks(tmp_path, engine, left, right, leaving, joining)
    assert occurs_in(left[:-10], longer)
    assert occurs_in(longer, left + repeat)
    assert occurs_in(right[10:], shorter)
    assert occurs_in(shorter, repeat + right)


@pytest.mark.parametrize(("right_length", "joined"), [(1500, True), (200, False)])
@pytest.mark.parametrize("seed", [0, 10, 20])
def test_one_read_with_a_bad_tail_cuts_off_only_a_short_end(tmp_path, engine, seed, right_length, joined):
    left, right = random_bases(seed, 2000), random_bases(seed + 1, right_length)
    overlap = random_bases(seed + 2, 25)
    leaving = left[-100:] + overlap + unlike(right[:15])
    longest, *_ = assemble_flanks(tmp_path, engine, left, right, leaving, overlap + right[:125])
    assert occurs_in(left[:-10], longest)
    assert occurs_in(left + overlap + right, longest) == joined


def test_one_spanning_read_outweighs_clipped_ones(tmp_path, engine):
    left, repeat, right = random_bases(0, 2000), random_bases(1, 25), random_bases(2, 1500)
    leaving = left[-90:] + repeat + unlike(right[:10])
    joining = unlike(left[-10:]) + repeat + right[:90]
    spanning = left[-60:] + repeat + right[:60]
    (contig,) = assemble_flanks(tmp_path, engine, left, right, leaving, joining, spanning)
    assert occurs_in(left + repeat + right, contig)


@pytest.mark.parametrize("seed", [0, 10, 20])
def test_a_thin_contig_is_cut_from_a_fork_that_one_chimeric_read_leads_out_of(tmp_path, engine, seed):
    other, thin = random_bases(seed, 3000), random_bases(seed + 1, 1500)
    reads = [locus[at : at + 150] for locus in (other, thin) for at in range(0, len(locus) - 149, 50)]
    chimera = other[1425:1500] + thin[:75]
    contigs = assemble_files(tmp_path, [write_fasta(tmp_path / "in.fa", [*reads, chimera])], engine).contigs
    assert len(contigs) == 2
    assert occurs_in(other[100:-100], contigs[0])
    assert occurs_in(contigs[1][10:-10], thin)
