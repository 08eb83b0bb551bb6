"""LASTZ's options, in all their spellings, as the keys of a study."""

import argparse
import os
import re
from pathlib import Path
from typing import Any

from sortig.alignment.scores_file import read_scores
from sortig.alignment.settings import AlignmentSettings
from sortig.cli.arguments import positive

LETTERS = {
    **dict(K="hspthresh", L="gappedthresh", H="inner", X="xdrop", Y="ydrop", Z="step", Q="scores"),
    **dict(O="gap-open", E="gap-extend", m="traceback", M="masking"),
}
SHORTCUTS = {
    "T=1": "--seed=12of19 --transition",
    "T=2": "--seed=12of19 --notransition",
    "T=3": "--seed=14of22 --transition",
    "T=4": "--seed=14of22 --notransition",
    "B=0": "--strand=plus",
    "B=2": "--strand=both",
    "B=-1": "--strand=minus",
    "C=0": "--gapped",
    "C=3": "--nogapped",
    "--transition=0": "--notransition",
    "--transition=1": "--transition",
    "--ungapped": "--nogapped",
    # These ask for what sortig does anyway.
    **dict.fromkeys(["--nochain", "--gfextend", "--entropy", "--mirror", "P=1", "M=0", "--masking=0"], ""),
}
KEYS = (
    *("seed", "step", "transition", "gapped", "xdrop", "ydrop", "hspthresh", "gappedthresh", "scores"),
    *("inner", "strand", "ambiguous", "queryhspbest", "self"),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--format",
        default="paf",
        help="paf (the default), paf:minimap2, maf, maf-, axt, axt+, segments or general",
    )
    add("--seed", help="12of19 (the default), 14of22, match<N>, or a pattern of 1 and 0")
    add("--step", type=positive, metavar="N", help="seed at every Nth place of the target")
    for key, text in ("transition", "allow a seed one transition"), ("gapped", "extend with gaps"):
        add(f"--{key}", action="store_true", default=None, help=f"{text} (the default)")
        add(f"--no{key}", dest=key, action="store_false", default=None)
    for key, default in ("xdrop", 910), ("ydrop", 9400), ("hspthresh", 3000), ("gappedthresh", "--hspthresh"):
        add(f"--{key}", type=positive, metavar="SCORE", help=f"default: {default}")
    add("--scores", metavar="FILE", help="in LASTZ's format (default: HOXD70)")
    add("--gap", metavar="[OPEN,]EXTEND", help="default: 400,30")
    add("--inner", metavar="SCORE", help="search again between the alignments, with this threshold")
    add("--strand", help="of the query: both (the default), plus or minus")
    add("--ambiguous", metavar="iupac[,REWARD][,PENALTY]", help="the scores of N and its like")
    add("--queryhspbest", type=positive, metavar="N", help="keep each query's best ungapped segments")
    add("--self", action="store_true", default=None, help="align the target with itself")
    for name in "gap-open", "gap-extend", "traceback":
        add(f"--{name}", help=argparse.SUPPRESS)


def respell(words: list[str]) -> list[str]:
    """BLASTZ's options of one letter, such as K=2400, and LASTZ's synonyms, as long options."""
    spelled = []
    for word in words:
        letter = None if os.path.lexists(word) else re.fullmatch(r"([A-Za-z])=(.*)", word)
        if word in SHORTCUTS:
            spelled += SHORTCUTS[word].split()
        elif letter and letter[1] == "W":
            spelled.append(f"--seed=match{letter[2]}")
        elif letter:
            spelled.append(f"--{LETTERS.get(letter[1], letter[1])}={letter[2]}")
        else:
            spelled.append(word.replace("--allocate:traceback=", "--traceback="))
    return spelled


def refusal(unknown: list[str]) -> str:
    names = (re.sub(r"^--(?=\w=)", "", word).replace("--masking", "--masking (M)") for word in unknown)
    return f"align has no option {', '.join(names)}; docs/alignment.md lists LASTZ's options that are built"


def study_keys(args: argparse.Namespace, is_lastz: bool) -> dict[str, Any]:
    keys = {key: value for key in KEYS if (value := getattr(args, key)) is not None}
    form = re.sub("^[A-Z]+", lambda name: name[0].lower(), args.format)
    keys["alignment_format"] = "paf:minimap2" if is_lastz and form == "paf" else form
    if args.scores:
        keys["scores"] = os.path.abspath(args.scores)
    if length := re.fullmatch(r"match(\d{1,2})", args.seed or ""):
        keys["seed"] = "1" * int(length[1])
    if args.gap or args.gap_open or args.gap_extend:
        usual = AlignmentSettings(**read_scores(Path(args.scores)) if args.scores else {})
        *opening, extension = args.gap.split(",") if args.gap else [usual.gap_extend]
        keys["gap"] = [
            args.gap_open or ",".join(map(str, opening)) or usual.gap_open,
            args.gap_extend or extension,
        ]
    return keys
