from pathlib import Path

import pytest

from sortig.config.project import load_config
from sortig.errors import SortigError


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def listed(present, **keys):
        for path in map(Path, present.split("|")):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        entry = load_config({"products": "counts", "datasets": {"a": keys}}).entries["a"]
        return "|".join(file.path for file in entry.files)

    return listed


@pytest.mark.parametrize(
    ("present", "given", "expected"),
    [
        ("b.fq|a.fq|c.fa|.hidden.fq|d.fq/x", ["c.fa", "*.fq"], "c.fa|a.fq|b.fq"),
        ("a1.fq|a[1].fq", "a[1].fq", "a[1].fq"),
        ("a1.fq|a2.fq|a3.fq", "a[12].fq", "a1.fq|a2.fq"),
        ("run [2]/x.fq|run 2/y.fq", "run [2]/?.fq", "run [2]/x.fq"),
        ("x/y/b.fq|x/a.fq", "x/**/*.fq", "x/a.fq|x/y/b.fq"),
        ("a.fa", "*.fq", "*.fq"),
    ],
)
def test_a_glob_stands_for_its_sorted_matches(files, present, given, expected):
    assert files(present, files=given) == expected


@pytest.mark.parametrize(
    ("pairs", "r1", "r2"),
    [
        ("L1_R1_001.fq|L2_R1_001.fq|L1_R2_001.fq|L2_R2_001.fq", "*_R1_*.fq", "*_R2_*.fq"),
        ("s_1.fq|s_10_1.fq|s_2.fq|s_10_2.fq", "*_1.fq", "*_2.fq"),  # The second mates sort the other way.
        ("one/a.fq|one/b.fq|two/a.fq|two/b.fq", "one/*", "two/*"),
        ("a.fwd.fq|b.fwd.fq|a.rev.fq|b.rev.fq", "*.fwd.fq", ["b.rev.fq", "a.rev.fq"]),
    ],
)
def test_mates_pair_by_name(files, pairs, r1, r2):
    assert files(pairs, r1=r1, r2=r2) == pairs


@pytest.mark.parametrize(
    ("present", "r1", "message"),
    [
        ("a_R1.fq|b_R1.fq|a_R2.fq|c_R2.fq", "*_R1.fq", "b_R1.fq: has no mate in r2"),
        ("L1_R1.fq|L2_R2.fq", "*_R1.fq", "L1_R1.fq: has no mate in r2"),
        ("a_R1.fq|a_R2.fq|b_R2.fq", "*_R1.fq", "b_R2.fq: has no mate in r1"),
        ("a_R1.fq|a_R2.fq", "*.fq", "a_R2.fq: matches both r1 and r2"),
        ("a_R2.fq", "/dev/stdin", "/dev/stdin: is a pipe"),
    ],
)
def test_files_that_do_not_pair_are_named(files, present, r1, message):
    with pytest.raises(SortigError, match=f"dataset a: {message}"):
        files(present, r1=r1, r2="*_R2.fq")
