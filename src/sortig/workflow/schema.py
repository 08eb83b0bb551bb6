"""Checks keys and values against the schema, which also holds every default."""

import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from pathlib import PurePath
from typing import Any

import fastjsonschema
import yaml

from sortig.errors import SortigError
from sortig.workflow.locations import ROOT

Rules = dict[str, Any]

SCHEMA = yaml.safe_load((ROOT / "workflow/schemas/config.schema.yaml").read_bytes())
TOP_KEYS: dict[str, Rules] = {key: rules for key, rules in SCHEMA["properties"].items() if key != "datasets"}
DATASET_KEYS: dict[str, Rules] = SCHEMA["definitions"]["dataset"]["properties"]
DEFAULTS: dict[str, Any] = {key: rules.get("default") for key, rules in TOP_KEYS.items()}
PATH_KEYS = ("files", "r1", "r2", "interleaved")

_NAME_RULES = SCHEMA["properties"]["datasets"]["propertyNames"]
NAME_PATTERN = _NAME_RULES["pattern"].strip("^$")
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def nearest(word: str, spellings: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(get_close_matches(word.lower(), list(spellings), n=1, cutoff=cutoff)), None)


def check_name(name: object, where: str) -> str:
    if not isinstance(name, str):
        raise SortigError(
            f"{where}: YAML read a dataset's name as {name!r}, which is not text; put the name in quotes"
        )
    if name.lower() == "reports":
        raise SortigError(f"{where}: dataset name {name!r} is taken by the reports' folder; rename it")
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > _NAME_RULES["maxLength"]:
        raise SortigError(
            f"{where}: dataset name {name!r} must start with a letter or digit, and hold at most "
            f"{_NAME_RULES['maxLength']} letters, digits, '.', '_' and '-'"
        )
    return name


def check_settings(settings: Mapping[Any, Any], keys: Mapping[str, Rules], where: str) -> dict[str, Any]:
    """The settings with typed values. A null stands for the key's default."""
    checked = {}
    for key, value in settings.items():
        if key not in keys:
            raise SortigError(f"{where}: {_unknown_key(str(key), keys)}")
        checked[key] = DEFAULTS[key] if value is None else _check_value(key, value, where)
    return checked


def _unknown_key(key: str, keys: Mapping[str, Rules]) -> str:
    if key in TOP_KEYS:
        return f"{key} holds for the whole run; move it to the top of the config"
    spellings = [*keys, "datasets"] if keys is TOP_KEYS else list(keys)
    return f"unknown key {key!r}; the nearest valid key is {nearest(key, spellings, cutoff=0)!r}"


def _check_value(key: str, value: Any, where: str) -> Any:
    rules = TOP_KEYS[key]
    if key in PATH_KEYS and not isinstance(value, list | tuple):
        value = [value]
    elif key in ("seed", "gpu_memory") and type(value) is int:
        value = str(value)
    typed = _typed(value, rules)
    try:
        _validator(key)(typed)
    except fastjsonschema.JsonSchemaValueException:
        raise SortigError(
            f"{where}: {key} must be {rules['title']}, not {value!r}{_hint(typed, rules)}"
        ) from None
    return typed


@cache
def _validator(key: str) -> Callable[[Any], Any]:
    return fastjsonschema.compile(TOP_KEYS[key])


def _typed(value: Any, rules: Rules) -> Any:
    """Sheets and `--config` give text for every value: read it as the type that the schema wants."""
    types = {form["type"] for form in rules.get("anyOf", [rules])}
    if "array" in types:
        if isinstance(value, str):
            value = re.findall(r"[^\s,;\[\]]+", value)
        return [
            _typed(item, rules["items"]) for item in (value if isinstance(value, list | tuple) else [value])
        ]
    if isinstance(value, PurePath):
        return str(value)
    text = str(value).strip().lower()
    if "integer" in types and (number := re.fullmatch(r"\+?(\d{1,19})([.,]0{1,2})?", text, re.ASCII)):
        return int(number[1])
    if "boolean" in types:
        return _BOOLEANS.get(text, value)
    return text if text in _choices(rules) else value


def _choices(rules: Rules) -> list[str]:
    return [choice for form in rules.get("anyOf", [rules]) for choice in form.get("enum", [])]


def _hint(value: Any, rules: Rules) -> str:
    item_rules = rules.get("items", rules)
    choices = _choices(item_rules)
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and item not in choices and (spelling := nearest(item, choices)):
            return f"; did you mean {spelling!r}?"
        if isinstance(item, int | float) and item_rules.get("type") == "string" and not choices:
            return "; put it in quotes"
    return ""
