import shutil
import subprocess

import pytest
from related import align, aligned_pairs, lastz, read_paf, related_genomes

from sortig import Engine
from sortig.alignment.scores_file import read_scores
from sortig.alignment.settings import HOXD70
from sortig.errors import SortigError

TARGET, QUERY = related_genomes(7)
CPU = Engine(backend="cpu", threads=2)
MATRIX = "  A C G T\nA 91 -114 -31 -123\nC -114 100 -125 -31\nG -31 -125 100 -114\nT -123 -31 -114 91\n"


@pytest.mark.parametrize("form", ["maf", "axt"])
def test_bx_python_reads_the_alignments_of_the_paf(tmp_path, engine, form):
    module = pytest.importorskip(f"bx.align.{form}")
    expected = read_paf(align(tmp_path, TARGET, QUERY, engine).read_text())
    with align(tmp_path, TARGET, QUERY, engine, form).open() as file:
        blocks = list(module.Reader(file))
    for block, one in zip(blocks, expected, strict=True):
        ours, theirs = block.components
        names = (component.src.rpartition(".")[2] for component in block.components)
        assert (*names, theirs.strand, ours.start, theirs.start, int(block.score)) == one[:6]
        assert (ours.text, theirs.text) == one.rows(TARGET, QUERY)
        assert [row.size for row in block.components] == [
            len(row.text.replace("-", "")) for row in block.components
        ]


@pytest.mark.skipif(not shutil.which("maf-convert"), reason="needs maf-convert")
def test_maf_convert_makes_our_axt_of_our_maf(tmp_path):
    maf, axt = (align(tmp_path, TARGET, QUERY, CPU, form) for form in ("maf", "axt"))
    assert subprocess.check_output(["maf-convert", "axt", maf], text=True).split() == axt.read_text().split()


@pytest.mark.skipif(not shutil.which("lastz"), reason="needs lastz")
def test_lastz_extends_our_segments(tmp_path):
    path = align(tmp_path, TARGET, QUERY, CPU, "segments")
    texts = (lastz(path.parent, "--format=paf:wfmash", *options) for options in ([f"--segments={path}"], []))
    ours, theirs = (set(aligned_pairs(read_paf(text))) for text in texts)
    assert len(ours & theirs) > 0.99 * len(theirs)


@pytest.mark.parametrize(
    "text",
    [
        "# HOXD70\nbad_score = X:-500 # no use\ngap_open_penalty=300\n\n" + MATRIX,
        "\ufeffO = 300\r\nbad = -500\r\nt\tg\tc\ta\r\n"
        "91 -114 -31 -123\r\n-114 100 -125 -31\r\n-31 -125 100 -114\r\n-123 -31 -114 91",
    ],
)
def test_scoring_file(tmp_path, text):
    (path := tmp_path / "scores").write_bytes(text.encode())
    assert read_scores(path) == {"matrix": HOXD70, "gap_open": 300, "bad_score": -500}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a line of A, C, G and T"),
        (MATRIX.replace(" 100 -114", " 100"), "line 4: needs four scores"),
        (MATRIX.replace("\nG", "\nC"), "line 4: needs four scores, for a base that has no row yet"),
        (MATRIX.replace("-123", "-1.5"), "line 2: a score must be a whole number"),
        (MATRIX.replace("-", ""), "must sum to less"),
        ("ball = 50\n" + MATRIX, "line 1: sortig has no setting ball"),
        ("gap_extend_penalty = 0\n" + MATRIX, "gap_extend_penalty must be a whole number from 1"),
        ("O = 1\ngap_open_penalty = 2\n" + MATRIX, "line 2: sets gap_open_penalty a second time"),
    ],
)
def test_bad_scoring_file(tmp_path, text, cause):
    (path := tmp_path / "scores").write_text(text)
    with pytest.raises(SortigError, match=f"scores: .*{cause}"):
        read_scores(path)
