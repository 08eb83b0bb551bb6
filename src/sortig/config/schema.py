"""Checks a config's keys and names, and reads each value as its key's type."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from pathlib import PurePath
from typing import Any

import fastjsonschema

from sortig.config.keys import ENTRY_KEYS, PATH_KEYS, PRODUCTS, RUN_KEYS, Key, Kind, Settings, keys_of
from sortig.errors import SortigError

REPORTS = "reports"
NAME_PATTERN = "[A-Za-z0-9][A-Za-z0-9._-]*"
MAX_NAME = 200
NEAR_MISS = 0.8
"""How alike a word and a key must be, from 0 to 1, for the word to be taken for a typing error."""
SECTIONS: dict[Kind, str] = {"dataset": "datasets", "study": "studies"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Keys:
    """The keys that may stand in one place of a config."""

    def __init__(self, keys: dict[str, Key], misplaced: dict[str, str]) -> None:
        """`misplaced` says where a key or a product that does not belong here does."""
        self.keys, self.misplaced = keys, misplaced
        self.defaults: dict[str, Any] = {name: key.get("default") for name, key in keys.items()}
        self._validators: dict[str, Callable[[Any], Any]] = {}

    def check(self, settings: Mapping[Any, Any], where: str) -> dict[str, Any]:
        """The settings with typed values. A null stands for the key's default."""
        checked = {}
        for name, value in settings.items():
            if name in self.keys:
                checked[name] = self.defaults[name] if value is None else self._value(name, value, where)
            elif name in self.misplaced:
                raise SortigError(f"{where}: {name} {self.misplaced[name]}")
            else:
                spelling = nearest(str(name), self.keys, cutoff=0)
                raise SortigError(
                    f"{where}: unknown key {str(name)!r}; the nearest valid key is {spelling!r}"
                )
        return checked

    def _value(self, name: str, value: Any, where: str) -> Any:
        key = self.keys[name]
        if name in PATH_KEYS and not isinstance(value, list | tuple):
            value = [value]
        elif type(value) is int and name in ("gpu_memory", "seed", "target"):
            value = str(value)
        typed = _typed(value, key)
        if name not in self._validators:
            self._validators[name] = fastjsonschema.compile(key)
        try:
            self._validators[name](typed)
        except fastjsonschema.JsonSchemaValueException:
            raise SortigError(
                f"{where}: {name} must be {key['title']}, not {value!r}{self._hint(typed, key)}"
            ) from None
        return typed

    def _hint(self, value: Any, key: Key) -> str:
        item_key = key.get("items", key)
        choices = _choices(item_key)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and choices and item not in choices:
                if item in self.misplaced:
                    return f"; {item} {self.misplaced[item]}"
                if spelling := nearest(item, choices):
                    return f"; did you mean {spelling!r}?"
            if isinstance(item, int | float) and item_key.get("type") == "string" and not choices:
                return "; put it in quotes"
        return ""


class Schema:
    def __init__(self) -> None:
        dataset, study = map(_entry_keys, SECTIONS)
        run_wide = dict.fromkeys(RUN_KEYS, "holds for the whole run; move it to the top of the config")
        of_studies = dict.fromkeys(_only(study, dataset), "is for a study; move it under studies")
        of_datasets = dict.fromkeys(_only(dataset, study), "is for a dataset; move it to the study's members")
        section = {"title": "a mapping of names to settings", "type": "object"}
        shared = study | dataset | keys_of("distances")
        self.top = Keys(shared | RUN_KEYS | dict.fromkeys(SECTIONS.values(), section), of_studies)
        self.entries: dict[Kind, Keys] = {
            "dataset": Keys(dataset, run_wide | of_studies),
            "study": Keys(study, run_wide | of_datasets),
        }

    def document(self) -> dict[str, Any]:
        """The whole, for other validators and for editors."""
        names = {"pattern": f"^{NAME_PATTERN}$", "maxLength": MAX_NAME, "not": {"const": REPORTS}}
        properties = dict(self.top.keys)
        for kind, section in SECTIONS.items():
            own = self.entries[kind].keys
            shared = {name: {"$ref": f"#/properties/{name}"} for name in own if own[name] == properties[name]}
            entry = {"type": "object", "additionalProperties": False, "properties": own | shared}
            properties[section] = dict(properties[section], propertyNames=names, additionalProperties=entry)
        return {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "description": "The keys that config/README.md explains. `make schema` writes this file.",
            "type": "object",
            "additionalProperties": False,
            "properties": properties,
        }


def check_options(product: str, options: Mapping[str, Any], where: str) -> Settings:
    """A value for each key that shapes the product: the one in `options`, or the default."""
    keys = Keys(keys_of(product), {})
    return keys.defaults | keys.check(options, where)


def _entry_keys(kind: Kind) -> dict[str, Key]:
    names = list(PRODUCTS[kind])
    items = {"type": "string", "enum": names}
    choice = {"title": f"one or more of {', '.join(names)}", "type": "array", "items": items}
    return ENTRY_KEYS[kind] | {"products": choice} | keys_of(*names)


def _only(ours: dict[str, Key], theirs: dict[str, Key]) -> set[str]:
    """The keys and the products that one kind of entry has, and the other lacks."""
    own, other = ({*keys, *_choices(keys["products"]["items"])} for keys in (ours, theirs))
    return own - other


def nearest(word: str, spellings: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(get_close_matches(word.lower(), list(spellings), n=1, cutoff=cutoff)), None)


def check_name(name: object, where: str, kind: Kind = "dataset") -> str:
    if not isinstance(name, str):
        raise SortigError(
            f"{where}: YAML read a {kind}'s name as {name!r}, which is not text; put the name in quotes"
        )
    if name.lower() == REPORTS:
        raise SortigError(f"{where}: {kind} name {name!r} is taken by the reports' folder; rename it")
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > MAX_NAME:
        raise SortigError(
            f"{where}: {kind} name {name!r} must start with a letter or digit, and hold at most "
            f"{MAX_NAME} letters, digits, '.', '_' and '-'"
        )
    return name


def split_list(text: str) -> list[str]:
    return re.findall(r"[^\s,;\[\]]+", text)


def _typed(value: Any, key: Key) -> Any:
    """Sheets and `--config` give text for every value: read it as the type that the key wants."""
    types = _types(key)
    if "array" in types:
        items = split_list(value) if isinstance(value, str) else value
        is_list = isinstance(items, Iterable) and not isinstance(items, Mapping)
        return [_typed(item, key["items"]) for item in (items if is_list else [items])]
    if isinstance(value, PurePath):
        return str(value)
    text = str(value).strip().lower()
    if "integer" in types and (number := re.fullmatch(r"\+?(\d{1,19})([.,]0{1,2})?", text, re.ASCII)):
        return int(number[1])
    if "number" in types and re.fullmatch(r"\+?\d{1,19}([.,]\d+)?", text, re.ASCII):
        return float(text.replace(",", "."))
    if "number" in types and isinstance(value, float) and math.isnan(value):
        return text  # A schema's bounds let it pass as a number.
    if "boolean" in types:
        return _BOOLEANS.get(text, value)
    return text if text in _choices(key) else value


def _types(key: Key) -> set[str]:
    return {form["type"] for form in key.get("anyOf", [key])}


def _choices(key: Key) -> list[str]:
    return [choice for form in key.get("anyOf", [key]) for choice in form.get("enum", [])]
