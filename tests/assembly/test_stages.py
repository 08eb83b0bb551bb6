"""For each stage of the assembler, reads whose contigs are wrong without it.

A sequence given n times is n reads, so depths are exact. Every contig is written, however short. Flanks stay
under the 200 bases that reads are mapped to, wherever extending or bridging could hide a missing stage.
"""

import random

import pytest
from dna import canonical, random_bases, reverse_complement, write_fasta
from genomes import assemble_files, occurs_in


@pytest.fixture
def contigs_of(tmp_path, engine):
    def assemble(reads, **options):
        files = [write_fasta(tmp_path / "reads.fa", reads)]
        return sorted(
            assemble_files(
                tmp_path, files, engine, **{"k_list": [21], "min_contig_length": 1} | options
            ).contigs
        )

    return assemble


def exactly(*sequences):
    return sorted(map(canonical, sequences))


def parts(*lengths):
    rng = random.Random(1)
    return [random_bases(rng, length) for length in lengths]


def substituted(sequence, positions):
    return "".join(reverse_complement(base) if at in positions else base for at, base in enumerate(sequence))


def tiles(sequence, length):
    """A read at every position."""
    return [sequence[start : start + length] for start in range(len(sequence) - length + 1)]


GENOME = random_bases(0, 300)


def test_mercy_kmers_close_a_gap_that_one_read_covers(contigs_of):
    reads = [GENOME[:130], GENOME[170:]] * 10 + [GENOME[100:200]]
    assert contigs_of(reads) == exactly(GENOME)


def test_tip_is_removed(contigs_of):
    bad_tail = substituted(GENOME[:165], range(150, 165))
    assert contigs_of([GENOME] * 10 + [bad_tail] * 5) == exactly(GENOME)


def test_short_bubble_is_popped_however_its_branches_differ(contigs_of):
    genome = GENOME[:149] + "CAAAC" + GENOME[154:]
    assert contigs_of([genome] * 10 + [substituted(genome, range(150, 153))] * 5) == exactly(genome)


def test_long_bubble_is_popped_if_its_branches_are_similar(contigs_of):
    assert contigs_of([GENOME] * 10 + [substituted(GENOME, (130, 150, 170))] * 5) == exactly(GENOME)


def test_weak_link_is_cut(contigs_of):
    other = substituted(GENOME[110:], range(40, 190))
    contigs = contigs_of([GENOME] * 30 + [other] * 3)
    assert canonical(GENOME) in contigs
    assert any(occurs_in(other[40:], contig) for contig in contigs)


def test_low_depth_link_is_dropped_before_a_longer_k_makes_it_too_long(contigs_of):
    left, after, before, right = parts(160, 160, 160, 160)
    link = substituted(after[:10] + before[-10:], range(20))
    reads = [left, right] * 30 + [left + after, before + right, left + link + right]
    assert contigs_of(reads, k_list=[21, 151], assembly_min_count=1) == exactly(left + after, before + right)


def test_strains_are_carried_to_the_k_that_separates_them(contigs_of):
    strain = substituted(GENOME, range(30, 300, 40))
    assert contigs_of([GENOME] * 15 + [strain] * 6, k_list=[21, 61]) == exactly(GENOME, strain)


def test_major_path_through_a_variant_reaches_a_k_longer_than_the_reads(contigs_of):
    reads = tiles(GENOME, 50) * 3 + tiles(substituted(GENOME, [150]), 50) * 2
    assert contigs_of(reads, k_list=[21, 81]) == exactly(GENOME)


def test_end_is_extended_by_a_read_that_overhangs_it(contigs_of):
    assert contigs_of([GENOME[:240]] * 10 + [GENOME[150:]], k_list=[21, 41]) == exactly(GENOME)


def test_threaded_reads_resolve_a_repeat_shorter_than_the_next_k(contigs_of):
    one, two, repeat, three, four = parts(150, 150, 30, 150, 150)
    loci = one + repeat + two, three + repeat + four
    assert contigs_of(loci * 10, k_list=[21, 61]) == exactly(*loci)


def test_forced_kmers_keep_a_circle_closed_at_a_k_longer_than_the_reads(contigs_of):
    (contig,) = contigs_of(tiles(GENOME + GENOME[:49], 50), k_list=[21, 81])
    assert len(contig) == len(GENOME)
    assert occurs_in(contig, GENOME * 2)


def test_final_pruning_drops_a_dissimilar_branch_under_a_fifth_of_the_depth(contigs_of):
    assert contigs_of([GENOME] * 20 + [substituted(GENOME, range(140, 155))] * 3) == exactly(GENOME)


def test_chimera_is_cut_where_reads_are_clipped(contigs_of):
    left, repeat, right = parts(400, 25, 400)
    leaving = left[-90:] + repeat + substituted(right[:10], range(10))
    joining = substituted(left[-10:], range(10)) + repeat + right[:90]
    contigs = " ".join(contigs_of([left, right] * 10 + [leaving, joining]))
    assert occurs_in(left[:-10], contigs)
    assert occurs_in(right[10:], contigs)
    assert not occurs_in(left[-30:] + repeat + right[:30], contigs)


def test_bridge_crosses_a_repeat_longer_than_the_last_k(contigs_of):
    one, two, repeat, three, four = parts(300, 300, 60, 300, 300)
    loci = one + repeat + two, three + repeat + four
    assert set(exactly(*loci)) <= set(contigs_of(loci * 10))


def test_polishing_restores_a_base_whose_kmers_were_all_filtered_out(contigs_of):
    """Each read with the right base has errors of its own on both sides of it."""
    right = [substituted(GENOME, (150 - distance, 150 + distance)) for distance in range(1, 7)]
    assert contigs_of([substituted(GENOME, [150])] * 2 + right) == exactly(GENOME)


def test_polishing_follows_a_simple_majority_of_few_reads(contigs_of):
    right = [substituted(GENOME, (150 - distance, 150 + distance)) for distance in range(1, 4)]
    assert contigs_of([substituted(GENOME, [150])] * 2 + right) == exactly(GENOME)


@pytest.mark.parametrize(("variants", "merged"), [("auto", True), ("merge", True), ("keep", False)])
def test_alleles_of_equal_depth_are_merged_unless_they_are_to_be_kept(contigs_of, variants, merged):
    other = substituted(GENOME, range(30, 300, 58))
    contigs = contigs_of([GENOME] * 11 + [other] * 10, k_list=[21, 61], variants=variants)
    assert contigs == (exactly(GENOME) if merged else exactly(GENOME, other))


def test_bulge_is_dropped_beside_a_deeper_path_that_forks(contigs_of):
    """Two variants overlap without nesting, so that neither forms a simple bubble."""
    variants = substituted(GENOME, [145]), substituted(GENOME, [155])
    assert contigs_of([GENOME] * 12 + [*variants] * 5, variants="merge") == exactly(GENOME)


def test_link_of_the_genomes_own_depth_is_kept_beside_a_deep_repeat(contigs_of):
    repeat, *flanks = parts(150, *[150] * 24)
    loci = [left + repeat + right for left, right in zip(flanks[::2], flanks[1::2], strict=True)]
    contigs = contigs_of(loci * 8, k_list=[21, 181])
    assert contigs == exactly(*loci)


def test_hairpin_at_a_shallow_contigs_end_is_cut_off(contigs_of):
    """Each read holds too little of the second arm for trimming to see it."""
    folded = GENOME + "ACCA" + substituted(reverse_complement(GENOME[200:]), range(10, 100, 15))
    contigs = contigs_of([folded[:315], folded[270:]] * 2 + [folded[290:330]] * 2, k_list=[21])
    assert max(map(len, contigs)) <= len(GENOME) + 4
    assert any(occurs_in(GENOME[:290], contig) for contig in contigs)


def test_spare_copy_of_a_repeat_is_dropped_once_a_long_contig_holds_it(contigs_of):
    """One read crosses the forks in the repeat, so a bridge spells it while its parts stay linked."""
    one, two, three, four, five, six, inner, outer = parts(*[600] * 6, 40, 120)
    repeat = outer[:60] + inner + outer[60:]
    loci = one + repeat + two, three + repeat + four, five + inner + six
    contigs = contigs_of([read for locus in loci for read in tiles(locus, 400)[::10]], assembly_min_count=1)
    assert contigs == exactly(*loci)
