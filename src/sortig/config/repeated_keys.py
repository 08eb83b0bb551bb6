"""Finds keys that stand twice in a config. YAML and JSON readers keep the last and say nothing."""

from collections.abc import Container, Iterator

import yaml

from sortig.config.schema import SECTIONS
from sortig.errors import SortigError

MERGE_KEY = "<<"


def check_repeats(text: str, where: str, names: Container[str]) -> Iterator[str]:
    """Refuse a repeat among the `names` of datasets and studies, and yield a warning of any other."""
    try:
        # JSON is YAML but for its tabs, which in either format never set two keys apart.
        root = yaml.compose(text.replace("\t", " "), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError:  # Snakemake has read it, through a template.
        return
    for parent, first, second in _repeats(root, "", set()):
        lines = f"{where}, lines {first.start_mark.line + 1} and {second.start_mark.line + 1}"
        if parent in SECTIONS.values() and second.value in names:
            raise SortigError(f"{lines}: {parent} has two entries named {second.value}; rename or join them")
        yield f"{lines}: the key {second.value!r} stands twice, and only the last counts"


def _repeats(
    node: yaml.Node | None, parent: str, seen: set[int]
) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    if not isinstance(node, yaml.CollectionNode) or id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _repeats(item, parent, seen)
        return
    firsts: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = str(key.value)
        if name != MERGE_KEY and (first := firsts.setdefault(name, key)) is not key:
            yield parent, first, key
        yield from _repeats(value, name, seen)
