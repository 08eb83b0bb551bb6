"""From a product's keys, each valid alone, to the settings that its stages take."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from sortig.alignment.scores_file import read_scores
from sortig.alignment.settings import AlignmentSettings
from sortig.assembly.settings import AssemblySettings
from sortig.config.keys import PRODUCT_KEYS, Settings
from sortig.errors import SortigError
from sortig.sort.table import MAX_SEED_SPAN, MAX_SEED_WEIGHT, NAMED_SEEDS, TableSettings

MAX_ALIGNMENT_SEED_SPAN = 31
XDROP_IN_MATCHES, YDROP_IN_GAP_BASES = 10, 300
MAX_GAP = 30_000


def stage_settings(product: str, keys: Settings) -> Any:
    """A product whose keys need no more checking takes them as they are."""
    match product:
        case "alignment":
            return _alignment(keys)
        case "contigs":
            return _assembly(keys)
        case "index":
            return _index(keys)
        case "counts":
            return TableSettings("counts", **keys)
        case "histogram":
            return TableSettings("counts", keep_kmers=False, **keys)
        case "unitigs":
            if keys["k"] % 2 == 0:
                raise SortigError(f"k must be odd for unitigs, not {keys['k']}; try {keys['k'] - 1}")
            return TableSettings("counts", canonical=True, **keys)
    return keys


def _index(keys: Settings) -> TableSettings:
    seed = NAMED_SEEDS.get(keys["seed"], keys["seed"])
    if seed and (len(seed) > MAX_SEED_SPAN or seed.count("1") > MAX_SEED_WEIGHT):
        raise SortigError(
            f"seed may span {MAX_SEED_SPAN} bases with {MAX_SEED_WEIGHT} 1s at most, "
            f"not {len(seed)} with {seed.count('1')}"
        )
    skip = keys["softmask"] == "skip" if keys["softmask"] else bool(seed)
    return TableSettings("index", 0 if seed else keys["k"], seed=seed, step=keys["step"], skip_lowercase=skip)


def _assembly(keys: Settings) -> AssemblySettings:
    if any(first >= second for first, second in pairwise(keys["k_list"] or ())):
        raise SortigError(f"k_list must be {PRODUCT_KEYS['k_list']['title']}, not {keys['k_list']}")
    if re.search(r"[{}\n]", (prefix := keys["contig_prefix"]).replace("{dataset}", "")):
        raise SortigError(f"contig_prefix can expand only {{dataset}}, and is one line, not {prefix!r}")
    return AssemblySettings(**keys)._replace(min_contig_depth=float(keys["min_contig_depth"]))


def _alignment(keys: Settings) -> AlignmentSettings:
    """As in LASTZ, a key overrides the scoring file, and the drops that neither gives follow the scores."""
    given = read_scores(Path(keys["scores"]).expanduser()) if keys["scores"] else {}
    given |= {key: keys[key] for key in ("xdrop", "ydrop", "hspthresh", "gappedthresh") if keys[key]}
    given |= {"step": keys["step"]} if keys["step"] > 1 else {}
    given |= {"seed": NAMED_SEEDS.get(keys["seed"], keys["seed"])} if keys["seed"] else {}
    gapped = keys["gapped"] and keys["alignment_format"] != "segments"
    given |= dict(zip(("gap_open", "gap_extend"), keys["gap"] or (), strict=False))
    given |= {key: keys[key] for key in ("inner", "strand", "queryhspbest") if keys[key]}
    if keys["ambiguous"]:
        given["ambiguous"] = (0, 0, *map(int, keys["ambiguous"].split(",")[1:]))[-2:]
    form = keys["alignment_format"]
    own = AlignmentSettings(
        transition=keys["transition"], gapped=gapped, is_self=keys["self"], form=form, **given
    )
    if own.inner and not gapped:
        raise SortigError("inner searches between gapped alignments, so it needs gapped extension")
    if not own.gap_extend:
        raise SortigError("gap: extending a gap must cost 1 or more")
    if form.startswith("general"):
        from sortig.alignment.figures import FIELDS, fields_of

        if unknown := [name for name in fields_of(form) if name not in FIELDS]:
            raise SortigError(f"the general format has no field {unknown[0]!r}; it has {', '.join(FIELDS)}")
    derived: dict[str, Any] = {
        "xdrop": XDROP_IN_MATCHES * own.matrix[0],
        "ydrop": own.gap_open + YDROP_IN_GAP_BASES * own.gap_extend,
        "gappedthresh": own.hspthresh,
    }
    settings = replace(own, **derived | given)
    if (span := len(settings.seed)) > MAX_ALIGNMENT_SEED_SPAN:
        raise SortigError(f"an alignment's seed may span {MAX_ALIGNMENT_SEED_SPAN} bases at most, not {span}")
    if settings.ydrop > MAX_GAP * settings.gap_extend:
        raise SortigError(f"ydrop may be at most {MAX_GAP:,} times the cost of extending a gap")
    return settings
