import numpy as np

from sortig.alignment import hits
from sortig.alignment.genomes import Genome, Pair, Scores
from sortig.alignment.seeds import FLANK_WORDS, TargetTable
from sortig.compute.kernel.language import I64, int32, kernel
from sortig.compute.kernel.native import call


@kernel
def bound_last_entry(_: int, pair: Pair, table: TargetTable, flanks: I64, passes: I64) -> None:
    entry = int32(len(table.flanks) // FLANK_WORDS - 1)
    passes[0] = hits._may_pass(pair, hits.Optimism(100, 31, 114), table, entry, flanks)


def test_a_table_s_flanks_may_pass_2_to_the_31_words(tmp_path):
    words, none = (
        np.memmap(tmp_path / "sparse", np.uint64, "w+", shape=FLANK_WORDS << 29),
        np.zeros(0, np.int64),
    )
    words[-FLANK_WORDS:] = flanks = np.random.default_rng(1).integers(0, 2**62, FLANK_WORDS)
    genome = Genome(none.view(np.uint64), none.view(np.uint64), none)
    pair = Pair(genome, genome, Scores(none.view(np.int32), 0, 0, 0, 910, 0, 3000, True, False, none))
    table = TargetTable(12, none.view(np.uint32), none, words)
    call(bound_last_entry, pair, table, flanks, passes := np.zeros(1, np.int64))
    assert passes[0]
