import logging
import random
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from dna import random_bases
from related import (
    DEFAULTS,
    align,
    aligned_pairs,
    diverged,
    flipped,
    lastz,
    read_paf,
    related_genomes,
    score_of,
)

from sortig import Engine
from sortig.alignment import forecast, gapped, hits, pieces
from sortig.compute.telemetry import Recorder
from sortig.errors import SortigError
from sortig.sort.table import NAMED_SEEDS

needs_lastz = pytest.mark.skipif(not shutil.which("lastz"), reason="needs lastz")
CPU = Engine(backend="cpu", threads=2)
LOPSIDED = (90, -150, -20, -110, -100, 70, -130, -60, -70, -140, 120, -90, -160, -40, -80, 60)
OPTIONS = [
    ({}, []),
    ({"step": 3, "transition": False}, ["--step=3", "--notransition"]),
    ({"seed": NAMED_SEEDS["14of22"], "xdrop": 1500}, ["--seed=14of22", "--xdrop=1500"]),
    ({"seed": "1101011", "hspthresh": 2200, "gappedthresh": 2200}, ["--seed=1101011", "--hspthresh=2200"]),
]


def alignments(*args, **keywords):
    return read_paf(align(*args, **keywords).read_text())


@needs_lastz
@pytest.mark.parametrize(("settings", "options"), OPTIONS)
def test_segments_are_lastz_s(tmp_path, engine, settings, options):
    path = align(tmp_path, *related_genomes(len(str(options))), engine, "segments", **settings)
    ours, theirs = (
        path.read_text().splitlines(),
        lastz(path.parent, "--format=segments", *options).splitlines(),
    )
    assert ours[0] == theirs[0] and len(theirs) > 30
    assert len(set(ours) ^ set(theirs)) <= len(theirs) // 50


@needs_lastz
@pytest.mark.parametrize(
    ("settings", "options"),
    [*OPTIONS[:2], *(({"ydrop": drop}, [f"--ydrop={drop}"]) for drop in (3000, 15000))],
)
def test_aligned_pairs_are_lastz_s(tmp_path, engine, settings, options):
    path = align(tmp_path, *related_genomes(len(str(options))), engine, **settings)
    texts = path.read_text(), lastz(path.parent, "--format=paf:wfmash", *options)
    ours, theirs = (set(aligned_pairs(read_paf(text))) for text in texts)
    assert len(ours & theirs) >= 0.99 * max(len(ours), len(theirs)) > 5000


@pytest.mark.parametrize("seed", range(3))
def test_alignments_rescore_and_share_no_pair(tmp_path, engine, seed):
    settings = [
        {},
        {"matrix": LOPSIDED, "gap_open": 100, "gap_extend": 70, "fill_score": -7},
        {"gapped": False},
    ][seed]
    target, query = related_genomes(seed)
    path = align(tmp_path, target, query, engine, **settings)
    found = read_paf(path.read_text())
    assert {one.strand for one in found} == {"+", "-"}
    for one, line in zip(found, path.read_text().splitlines(), strict=True):
        ours, theirs = (row.upper() for row in one.rows(target, query))
        operations = "".join(operation for operation, *_ in one.columns())
        assert [a == b != "N" for a, b in zip(ours, theirs, strict=True)] == [
            code == "=" for code in operations
        ]
        assert (
            all(a != b for (_, a), (_, b) in pairwise(one.cigar))
            and "ID" not in operations
            and "DI" not in operations
        )
        # An ungapped segment's score is scaled by its entropy.
        assert one.score == score_of(ours, theirs, replace(DEFAULTS, **settings)) or (
            seed == 2 and one.score < 9000
        )
        _, _, start, end, _, _, size, first, last, matches, columns = line.split("\t")[:11]
        assert [int(end) - int(start), int(last) - int(first)] == [
            len(row.replace("-", "")) for row in (theirs, ours)
        ]
        assert list(map(int, (size, matches, columns))) == [
            len(target[one.target]),
            operations.count("="),
            len(ours),
        ]
    pairs = aligned_pairs(found)
    assert len(set(pairs)) == len(pairs)


def test_alignments_that_start_with_a_gap_beside_a_wall_rescore_in_every_format(tmp_path, engine):
    rng = random.Random(20)
    units = ["".join(rng.choices("AAATTTCG", k=rng.randint(2, 9))) for _ in range(12)]

    def repeats():
        return {"one": "".join(rng.choice(units) * rng.randint(1, 8) for _ in range(100))}

    target, query, settings = repeats(), repeats(), {"hspthresh": 1500, "gappedthresh": 1000, "ydrop": 3000}
    found = read_paf(align(tmp_path, target, query, engine, **settings).read_text())
    axt = align(tmp_path, target, query, engine, form="axt", **settings).read_text().splitlines()
    rows = [one.rows(target, query) for one in found]
    assert [row for pair in rows for row in pair] == [line for line in axt if line[:1] in set("ACGT-")]
    assert [one.score for one in found] == [score_of(*pair, DEFAULTS) for pair in rows]
    assert any({a, b} == {"I", "D"} for one in found for (_, a), (_, b) in pairwise(one.cigar))
    assert len(set(pairs := aligned_pairs(found))) == len(pairs)


@pytest.mark.parametrize("strand", "+-")
def test_a_lone_alignment_has_the_best_local_score(tmp_path, engine, strand):
    rng = random.Random(strand)
    shared = random_bases(rng, 1500)
    target = random_bases(rng, 300) + shared + random_bases(rng, 300)
    query = diverged(rng, shared[:700], 0.2) + random_bases(rng, 250) + diverged(rng, shared[700:], 0.2)
    matrix = substitution_matrices.Array("ACGT", 2)
    matrix[:] = [LOPSIDED[row : row + 4] for row in range(0, 16, 4)]
    oracle = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-430, extend_gap_score=-30
    )
    (one,) = alignments(
        tmp_path, [target], [query if strand == "+" else flipped(query)], engine, matrix=LOPSIDED
    )
    assert one.strand == strand and 0.995 * oracle.score(target, query) <= one.score <= oracle.score(
        target, query
    )


@pytest.mark.parametrize(("gap", "count"), [(300, 1), (301, 2)])
@pytest.mark.parametrize("in_query", [False, True])
def test_ydrop_bridges_gaps_of_up_to_300_bases(tmp_path, engine, gap, count, in_query):
    left, right = random_bases(1, 400) + "A", "A" + random_bases(2, 400)
    sides = [left + "N" * gap + right], [left + right]
    assert len(alignments(tmp_path, *(sides[::-1] if in_query else sides), engine)) == count


def test_bytes_depend_on_no_backend_shard_or_budget(tmp_path, engine, bounded_cpu, monkeypatch):
    genomes = related_genomes(5, blocks=40)
    whole = align(tmp_path, *genomes, CPU, "maf", ydrop=3000).read_bytes()
    monkeypatch.setattr(hits, "HITS_PER_ITEM", 3)
    monkeypatch.setattr(pieces, "RUNS_PER_TASK", 0)
    small = engine.but(gpu_memory=2_000_000 if engine.backend == "cpu" else 8_000_000)
    assert align(tmp_path, *genomes, small, "maf", shards=4, ydrop=3000).read_bytes() == whole


def test_the_bound_on_scores_drops_no_segment(tmp_path, engine, monkeypatch):
    genomes, settings = related_genomes(6), {"seed": "11011011", "hspthresh": 1500, "matrix": LOPSIDED}
    bounded = align(tmp_path, *genomes, engine, "segments", **settings).read_text()
    monkeypatch.setattr(hits, "optimism_of", lambda _: hits.Optimism(hits.MAX_SCORE, 0, 0))
    assert align(tmp_path, *genomes, engine, "segments", **settings).read_text() == bounded


def test_identical_records_align_whole_in_linear_work(tmp_path, engine):
    """The lowercase has no anchor, and outlasts the traceback memory."""
    records = [random_bases(1, 30_000), random_bases(2, 500) + random_bases(3, 20_000).lower()]
    recorder = Recorder()
    found = alignments(tmp_path, records, records, engine, recorder=recorder, ydrop=3000)
    assert [one.cigar for one in found] == [((len(record), "="),) for record in records]
    assert recorder.stages["gapped/extend"].items < 2 * 200 * sum(map(len, records))


def test_a_piece_that_meets_a_wall_is_extended_again(tmp_path, engine, monkeypatch):
    rng = random.Random(4)
    unit = random_bases(rng, 150)
    target = (
        random_bases(rng, 600) + "".join(diverged(rng, unit, 0.1) for _ in range(3)) + random_bases(rng, 600)
    )
    genomes = [target], [diverged(rng, target, 0.05)]
    complete = aligned_pairs(alignments(tmp_path, *genomes, engine))
    join = gapped.call

    def one_round(kernel, *args):
        join(kernel, *args)
        args[-1].counts.waiting *= kernel is not gapped.join_pieces or args[-1].counts.alignments == 0

    monkeypatch.setattr(gapped, "call", one_round)
    assert (
        len(set(complete)) == len(complete) > len(aligned_pairs(alignments(tmp_path, *genomes, engine))) + 100
    )


def test_lowercase_and_low_entropy_start_no_alignment(tmp_path, engine):
    shared, recorder = random_bases(1, 500), Recorder()
    target, query = [shared.lower(), "A" * 70, "N" * 40], [shared, "A" * 60 + random_bases(2, 30), ""]
    assert align(tmp_path, target, query, engine, recorder=recorder).read_text() == ""
    assert "nothing aligns" in recorder.summary["warnings"][0]


def test_hits_are_forecast_and_repeats_warned_of(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(forecast, "LEAST_HITS_FOR_WARNING", 0)
    caplog.set_level(logging.INFO, "sortig")
    unit = random_bases(1, 100)
    for copies, warnings in (1, 0), (20, 1):
        align(tmp_path, [unit] * copies, [unit] * copies, CPU, "segments", recorder=(recorder := Recorder()))
        assert f"about {82 * copies**2:,} seed hits lie ahead" in caplog.text
        assert sum("soft-mask" in warning for warning in recorder.summary.get("warnings", [])) == warnings


@pytest.mark.parametrize(
    ("titles", "cause"), [(["a x", "a y"], "the name a stands twice"), (["", "b"], "no name")]
)
def test_records_need_names_of_their_own(tmp_path, titles, cause):
    with pytest.raises(SortigError, match=f"query.fa: .*{cause}"):
        align(tmp_path, ["ACGT"], dict.fromkeys(titles, "ACGT"), CPU)
