"""Every key of the config, with its default, and the keys that shape each product."""

from typing import Any, Literal

from sortig.alignment.scores_file import MAX_SCORE, MAX_THRESHOLD
from sortig.sort.table import MAX_K, NAMED_SEEDS

Key = dict[str, Any]
"""A JSON schema. Its title says what a value must be, and is quoted when one is refused."""
Kind = Literal["dataset", "study"]
Settings = dict[str, Any]


def _number(least: int, most: int | None = None, *, limit: int = 10**18, **more: Any) -> Key:
    """A key without a `most` is bounded only by a `limit` that no user should meet."""
    title = f"a whole number from {least} {f'to {most}' if most else 'up'}"
    return {"title": title, "type": "integer", "minimum": least, "maximum": most or limit} | more


def _one_of(*words: str, **more: Any) -> Key:
    return {"title": f"{', '.join(words[:-1])} or {words[-1]}", "type": "string", "enum": list(words)} | more


def _word_or_number(word: str, most: int | None = None) -> Key:
    number = _number(1, most)
    forms = [{"type": "string", "enum": [word]}, number]
    return {"title": f"{word}, or {number.pop('title')}", "anyOf": forms, "default": word}


def _list(title: str, items: Key, **more: Any) -> Key:
    return {"title": title, "type": "array", "items": items} | more


_TRUE: Key = {"title": "true or false", "type": "boolean", "default": True}
_PATH: Key = {"title": "a path", "type": "string", "pattern": r"^[^\x00]+$"}
PATH_KEYS = ("files", "r1", "r2", "interleaved")
_THRESHOLDS = ("xdrop", "ydrop", "hspthresh", "gappedthresh")
_FORMATS = (
    "paf",
    "paf:wfmash",
    "paf:minimap2",
    "maf",
    "maf-",
    "axt",
    "axt+",
    "segments",
    "general",
    "general-",
)

PRODUCTS: dict[Kind, tuple[str, ...]] = {
    "dataset": ("contigs", "counts", "histogram", "index", "reads", "unitigs"),
    "study": ("alignment", "bam", "contigs", "depth", "distances"),
}
RUN_KEYS: dict[str, Key] = {
    "outdir": _PATH | {"default": "results"},
    "tmpdir": _PATH,
    "backend": _one_of("auto", "gpu", "cpu", default="auto"),
    "gpus": _word_or_number("all"),
    "gpu_memory": {"title": "auto, or a size such as 8GB", "type": "string", "default": "auto"},
    "group_products": _list(
        "one or more of a study's products", {"type": "string", "enum": list(PRODUCTS["study"])}
    ),
    "samples": _PATH | {"title": "the path of a sample sheet"},
}
ENTRY_KEYS: dict[Kind, dict[str, Key]] = {
    "dataset": {
        **dict.fromkeys(PATH_KEYS, _list("a path or a list of paths", _PATH, default=[])),
        "host": _list("a dataset's name, or a list of them", {"type": "string"}, default=[]),
        "shards": _word_or_number("auto", 1024),
    },
    "study": {
        "datasets": _list("a list of one or more datasets' names", {"type": "string"}, minItems=1),
        "coassemble": _TRUE,
        "target": {"title": "the name of a dataset or a study", "type": "string"},
    },
}
PRODUCT_KEYS: dict[str, Key] = {
    "k": _number(1, MAX_K, default=31),
    "min_count": _number(1, default=1),
    "canonical": _TRUE,
    "seed": {
        "title": f"{', '.join(NAMED_SEEDS)}, or a pattern of 1 and 0 that starts and ends with 1",
        "anyOf": [_one_of(*NAMED_SEEDS), {"type": "string", "pattern": "^1([01]*1)?$"}],
    },
    "step": _number(1, default=1),
    "softmask": _one_of("keep", "skip"),
    "assembly_min_count": _number(1, limit=10**9, default=2),
    "k_list": _list(
        f"a rising list of odd numbers from 11 to {MAX_K}",
        {"type": "integer", "minimum": 11, "maximum": MAX_K, "not": {"multipleOf": 2}},
        minItems=1,
    ),
    "min_contig_length": _number(0, default=200),
    "min_contig_depth": _number(0, limit=10**9, default=0, title="a number from 0 up", type="number"),
    "trim": _TRUE,
    "variants": _one_of("auto", "merge", "keep", default="auto"),
    # GFA forbids a name that starts with * or =, and readers of tables take a leading " for a quote.
    "contig_prefix": {
        "title": 'text of printable ASCII characters without spaces, not starting with *, = or "',
        "type": "string",
        "pattern": "^([!#-)+-<>-~][!-~]*)?$",
        "default": "",
    },
    "alignment_format": {
        "title": f"{', '.join(_FORMATS)}, or general:FIELDS",
        "anyOf": [_one_of(*_FORMATS), {"type": "string", "pattern": "^general-?:."}],
        "default": "paf",
    },
    "inner": _number(0, MAX_THRESHOLD, default=0),
    "gap": _list(
        "two numbers: the costs of opening a gap and of extending it",
        _number(0, MAX_SCORE),
        minItems=2,
        maxItems=2,
    ),
    "strand": _one_of("both", "plus", "minus", default="both"),
    "ambiguous": {
        "title": "n or iupac, then perhaps a penalty, or a reward and a penalty, as in iupac,100,100",
        "type": "string",
        "pattern": "^([nN]|iupac|IUPAC)(,[0-9]{1,4}){0,2}$",
    },
    "queryhspbest": _number(1),
    "self": _TRUE | {"default": False},
    "transition": _TRUE,
    "gapped": _TRUE,
    **dict.fromkeys(_THRESHOLDS, _number(1, MAX_THRESHOLD)),
    "scores": _PATH | {"title": "the path of a scoring file in LASTZ's format"},
}

SHAPED_BY: dict[str, tuple[str, ...]] = {
    "alignment": (
        "alignment_format",
        "seed",
        "step",
        "transition",
        "gapped",
        *_THRESHOLDS,
        "scores",
        "inner",
        "gap",
        "strand",
        "ambiguous",
        "queryhspbest",
        "self",
    ),
    "contigs": (
        *("assembly_min_count", "k_list", "min_contig_length", "min_contig_depth"),
        *("trim", "variants", "contig_prefix"),
    ),
    "counts": ("k", "min_count", "canonical"),
    "depth": ("trim",),
    "bam": ("trim",),
    "reads": ("trim",),
    "distances": ("k", "min_count"),
    "histogram": ("k", "canonical"),
    "index": ("k", "seed", "step", "softmask"),
    "unitigs": ("k", "min_count"),
}


def keys_of(*products: str) -> dict[str, Key]:
    keys = {name: PRODUCT_KEYS[name] for product in products for name in SHAPED_BY[product]}
    return keys | ({"min_count": _word_or_number("auto")} if "distances" in products else {})
