"""`align_pairs` against Biopython's aligner."""

import random
import re

import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from Bio.Seq import Seq
from dna import random_bases

import sortig

MODES = ["global", "local", "infix"]
SCORES = [(2, 4, 4, 2), (1, 1, 0, 1), (5, 4, 10, 1), (1, 9, 1, 1), (3, 0, 2, 0)]
NAMES = "match", "mismatch", "gap_open", "gap_extend"


def edited(rng, sequence):
    pieces = []
    for base in sequence:
        fate = rng.random()
        pieces.append("" if fate < 0.04 else random_bases(rng, rng.randrange(1, 6)) if fate < 0.1 else base)
    return "".join(pieces)


def seeded_pairs(count=150):
    rng = random.Random(1)
    pairs = [("", ""), ("", "ACG"), ("ACG", ""), ("N", "N"), ("NNNN", "AAAA"), ("A" * 16, "A" * 33)]
    for _ in range(count):
        query = random_bases(rng, rng.choice([1, 15, 16, 17, 32, rng.randrange(90)]))
        middle = edited(rng, query) if rng.random() < 0.8 else ""
        candidate = random_bases(rng, rng.randrange(20)) + middle + random_bases(rng, rng.randrange(20))
        pairs.append(
            ["".join("N" if rng.random() < 0.03 else b for b in side) for side in (query, candidate)]
        )
    return pairs


def oracle(query, candidate, mode, match, mismatch, gap_open, gap_extend):
    if not query or not candidate:  # Biopython refuses these.
        bases = {"global": len(query + candidate), "infix": len(query), "local": 0}[mode]
        return -(gap_open + gap_extend * bases) if bases else 0
    matrix = substitution_matrices.Array("ACGTN", 2)
    for one in "ACGTN":
        for two in "ACGTN":
            matrix[one, two] = match if one == two != "N" else -mismatch
    aligner = PairwiseAligner(mode="local" if mode == "local" else "global", substitution_matrix=matrix)
    aligner.open_gap_score, aligner.extend_gap_score = -gap_open - gap_extend, -gap_extend
    if mode == "infix":
        aligner.end_deletion_score = 0
    return aligner.score(candidate, query)


def rescored(row, query, candidate, match, mismatch, gap_open, gap_extend):
    score, at, there = 0, row.query_start, row.candidate_start
    assert re.fullmatch(r"([1-9]\d*[=XID])*", row.cigar)
    for digits, operation in re.findall(r"(\d+)(\D)", row.cigar):
        bases = int(digits)
        if operation in "=X":
            columns = zip(query[at : at + bases], candidate[there : there + bases], strict=True)
            assert {one == two != "N" for one, two in columns} == {operation == "="}
            score += bases * (match if operation == "=" else -mismatch)
        else:
            score -= gap_open + gap_extend * bases
        at, there = at + bases * (operation != "D"), there + bases * (operation != "I")
    assert (at, there) == (row.query_end, row.candidate_end)
    return score


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("mode", MODES)
def test_scores_are_biopythons_and_cigars_rescore(engine, mode, scores):
    pairs = seeded_pairs()
    named = dict(zip(NAMES, scores, strict=True))
    table = sortig.align_pairs(*zip(*pairs, strict=True), mode, backend=engine.backend, **named)
    for row, (query, candidate) in zip(table.itertuples(), pairs, strict=True):
        assert (
            row.score == oracle(query, candidate, mode, *scores) == rescored(row, query, candidate, *scores)
        )
        if mode != "local":
            assert (row.query_start, row.query_end) == (0, len(query))
        if mode == "global":
            assert (row.candidate_start, row.candidate_end) == (0, len(candidate))


@pytest.mark.parametrize("mode", MODES)
def test_memory_and_backend_change_nothing(engine, mode):
    sides = list(zip(*seeded_pairs(3000), strict=True))
    expected = sortig.align_pairs(*sides, mode, backend="cpu")
    assert sortig.align_pairs(*sides, mode, backend=engine.backend, gpu_memory="2MB").equals(expected)


@pytest.mark.parametrize("longest", [40, 70, 150, 300, 1100])
@pytest.mark.parametrize("mode", MODES)
def test_lanes_that_share_a_pair_break_ties_as_one_lane_does(engine, mode, longest):
    rng, pairs = random.Random(longest), []
    for _ in range(21):
        unit = random_bases(rng, rng.choice([3, 20, longest]))
        query = (unit * longest)[: rng.randrange(longest // 2, longest)]
        pairs.append((query, rng.choice([edited(rng, query), 2 * query, unit, "N", ""])))
    table = sortig.align_pairs(*zip(*pairs, strict=True), mode, backend=engine.backend)
    assert table.equals(sortig.align_pairs(*zip(*pairs, strict=True), mode, backend="cpu"))
    assert table["score"].tolist() == [oracle(*pair, mode, *SCORES[0]) for pair in pairs]


@pytest.mark.parametrize("bases", [0, 1, 40])
def test_a_cigar_may_have_a_gap_beside_every_base_of_the_candidate(engine, bases):
    table = sortig.align_pairs(["CA" * bases + "C"], ["A" * bases], gap_open=0, backend=engine.backend)
    assert table["cigar"].tolist() == ["1I1=" * bases + "1I"]


@pytest.mark.parametrize(("rows", "columns"), [(10**6, 3), (3, 10**6)])
def test_pairs_at_the_limit_of_length_need_no_second_try(engine, caplog, rows, columns):
    table = sortig.align_pairs(["A" * rows] * 17, ["A" * columns] * 17, backend=engine.backend)
    assert set(table["score"]) == {2 * min(rows, columns) - 4 - 2 * abs(rows - columns)}
    assert "going on" not in caplog.text


def test_columns_and_the_forms_of_a_sequence():
    table = sortig.align_pairs(["acgu", b"ACGT", Seq("ACGT")], iter(["TTACGTT"] * 3), "infix", backend="cpu")
    row = {
        "score": 8,
        "query_start": 0,
        "query_end": 4,
        "candidate_start": 2,
        "candidate_end": 6,
        "cigar": "4=",
    }
    assert table.to_dict("records") == [row] * 3
    assert list(sortig.align_pairs([], [], backend="cpu")) == list(row)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((["A"], ["A", "C"]), {}, "1 queries but 2 candidates"),
        (("ACGT", "ACGT"), {}, "queries must be a list"),
        ((["A", "A-C"], ["A", "A"]), {}, r"queries\[1\].*not a letter"),
        ((["", "A", "Aé"], ["A"] * 3), {}, r"queries\[2\].*not a letter"),
        ((["A", "A"], ["A", "A\ud800"]), {}, r"candidates\[1\].*not a letter"),
        ((["A", b"A\xe9"], ["A", "A"]), {}, r"queries\[1\].*not a letter"),
        ((["A\0"], ["A"]), {}, r"queries\[0\].*not a letter"),
        ((["A"], [None]), {}, "candidates: holds None"),
        (([[]], ["A"]), {}, r"queries: holds \[\]"),
        ((["A"], ["A"], "semi"), {}, "mode must be"),
        ((["A"], ["A"]), {"mismatch": -4}, "mismatch must be.*costs are positive"),
        ((["A" * 10_001], ["A" * 10_000]), {}, "pair 0 has 10,001 by 10,000"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, cause):
    with pytest.raises(sortig.SortigError, match=cause):
        sortig.align_pairs(*arguments, **options)
