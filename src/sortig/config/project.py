"""The user's config, checked and resolved into datasets, studies and what each is to make."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sortig.compute.sizes import parse_size
from sortig.compute.telemetry import notices
from sortig.config.input_paths import list_files
from sortig.config.keys import PATH_KEYS, PRODUCTS, SHAPED_BY, Kind, Settings
from sortig.config.schema import NEAR_MISS, SECTIONS, Keys, Schema, check_name, nearest
from sortig.config.settings import stage_settings
from sortig.config.sheet import Sheet, read_sheet
from sortig.errors import SortigError
from sortig.io.inputs import InputFile


@dataclass(eq=False)
class Entry:
    """A dataset or a study of the config."""

    name: str
    kind: Kind
    products: dict[str, Settings] = field(default_factory=dict)
    """The keys that shape each."""
    files: list[InputFile] = field(default_factory=list)
    patterns: list[str] = field(default_factory=list)
    """The paths and globs that gave the files."""
    shards: int | None = None
    """None is `auto`."""
    members: list["Entry"] = field(default_factory=list)
    target: str | None = None
    """The name of the entry that a study's members are mapped or aligned to."""
    has_lost_files: bool = False
    """Whether `files` has some that a glob gave when they were read, and that are gone."""


@dataclass(frozen=True)
class Config:
    outdir: Path
    tmpdir: Path
    backend: Literal["auto", "gpu", "cpu"]
    gpus: int | None
    """None is `all`."""
    gpu_memory: str | None
    """None is `auto`."""
    entries: dict[str, Entry]
    """The datasets, then the studies."""


def load_config(config: Mapping[str, Any], *, is_shared: bool = False) -> Config:
    """Check all that can be checked without opening a sequence file. A shared config has others' keys too."""
    schema = Schema()
    own_keys = (key for key in config if not is_shared or nearest(str(key), schema.top.keys, NEAR_MISS))
    given = schema.top.check({key: config[key] for key in own_keys if key not in SECTIONS.values()}, "config")
    top = schema.top.defaults | given
    datasets, studies = (_listed(config, kind, keys) for kind, keys in schema.entries.items())
    sheet = Sheet({}, {})
    if top["samples"]:
        sheet = read_sheet(_path(top["samples"]), schema.entries["dataset"])
        if both := next((name for name in sheet.datasets if name in datasets), None):
            raise SortigError(f"dataset {both}: is in {top['samples']} and under datasets; keep one")
        datasets |= sheet.datasets
    if not datasets:
        where = f"add a row to {top['samples']}" if top["samples"] else "give datasets or samples"
        raise SortigError(f"config: has no dataset; {where}")
    _check_distinct([*datasets, *studies])
    outdir = _folder("outdir", top["outdir"])
    tmpdir = _folder("tmpdir", top["tmpdir"]) if top["tmpdir"] else outdir / ".tmp"
    if tmpdir.resolve() == outdir.resolve():
        raise SortigError("config: tmpdir must not be outdir itself; leave it unset, or name another folder")
    gpu_memory = _gpu_memory(top["gpu_memory"])

    members = {name: _members(name, studies, datasets, sheet) for name in studies}
    targets = {name: _target(name, top | own, datasets | studies) for name, own in studies.items()}
    studied = {member for names in members.values() for member in names} | set(targets.values())
    entries = {}
    for name, own in datasets.items():
        settings, paths = top | own, {key: value for key, value in (given | own).items() if key in PATH_KEYS}
        entries[name] = Entry(
            name,
            "dataset",
            _products(name, "dataset", settings, required=name not in studied),
            _files(paths, f"dataset {name}"),
            [pattern for patterns in paths.values() for pattern in patterns],
            None if settings["shards"] == "auto" else settings["shards"],
        )
    for name, own in studies.items():
        products = _products(name, "study", top | {"products": None} | own, required=True)
        own_members = [entries[member] for member in members[name]]
        entries[name] = Entry(name, "study", products, members=own_members, target=targets[name])
    gpus = None if top["gpus"] == "all" else top["gpus"]
    return Config(outdir, tmpdir, top["backend"], gpus, gpu_memory, entries)


def _listed(config: Mapping[str, Any], kind: Kind, keys: Keys) -> dict[str, Settings]:
    example = "files: a.fa" if kind == "dataset" else "datasets: [a, b]"
    if not isinstance(listed := config.get(SECTIONS[kind]) or {}, Mapping):
        raise SortigError(
            f"config: {SECTIONS[kind]} must map each name to its settings, as in `gut: {{{example}}}`"
        )
    checked = {}
    for name, settings in listed.items():
        where = f"{kind} {check_name(name, 'config', kind)}"
        if not isinstance(settings, Mapping | None):
            raise SortigError(f"{where}: must hold settings, such as `{example}`, not {settings!r}")
        checked[name] = keys.check(settings or {}, where)
    return checked


def _check_distinct(names: Iterable[str]) -> None:
    """Names that differ only in case are a mistyped lane, and share a folder on some file systems."""
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.get(name.lower())) == name:
            raise SortigError(f"config: {name} names both a dataset and a study; rename one")
        if other:
            raise SortigError(
                f"names {other} and {name}: differ only in case; spell them alike, or rename one"
            )
        seen[name.lower()] = name


def _members(
    study: str, studies: Mapping[str, Settings], datasets: Collection[str], sheet: Sheet
) -> list[str]:
    if not (names := studies[study].get("datasets") or sheet.members(study, studies)):
        raise SortigError(
            f"study {study}: has no datasets; list them, or put {study} in a sheet's study or group column"
        )
    seen = set()
    for name in names:
        if name not in datasets:
            raise SortigError(f"study {study}: {name!r} is no dataset of the config{_hint(name, datasets)}")
        if name in seen:
            raise SortigError(f"study {study}: lists dataset {name} twice")
        seen.add(name)
    return names


def _target(study: str, settings: Settings, names: Collection[str]) -> str | None:
    if (target := settings["target"]) is not None and target not in names:
        raise SortigError(
            f"study {study}: target {target!r} is no dataset or study of the config"
            + (_hint(target, names) or "; list a file under datasets, and give that name")
        )
    return target


def _hint(name: str, names: Iterable[str]) -> str:
    return f"; did you mean {spelling!r}?" if (spelling := nearest(name, names)) else ""


def _products(name: str, kind: Kind, settings: Settings, *, required: bool) -> dict[str, Settings]:
    if required and not settings["products"]:
        raise SortigError(
            f"{kind} {name}: has no products; set them to one or more of {', '.join(PRODUCTS[kind])}"
        )
    wanted = set(settings["products"] or ())
    if wanted & {"depth", "alignment"} and settings["target"] in (None, name):
        wanted.add("contigs")
    products = {product: {key: settings[key] for key in SHAPED_BY[product]} for product in sorted(wanted)}
    try:
        for product, keys in products.items():
            stage_settings(product, keys)
    except SortigError as error:
        raise SortigError(f"{kind} {name}: {error}") from None
    return products


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _folder(key: str, text: str) -> Path:
    folder = _path(text)
    if file := next(filter(os.path.isfile, [folder, *folder.parents]), None):
        raise SortigError(f"config: {key} must be a folder, but {file} is a file; choose another name")
    return folder


def _gpu_memory(text: str) -> str | None:
    try:
        return text if text.lower() != "auto" and parse_size(text) else None
    except SortigError as error:
        raise SortigError(f"config: gpu_memory must be auto or a size: {error}") from None


def _files(paths: dict[Any, list[str]], where: str) -> list[InputFile]:
    try:
        files = list_files(paths)
    except SortigError as error:
        raise SortigError(f"{where}: {error}") from None
    if len({file.path for file in files}) < len(files):
        notices.warning(f"{where}: lists a file more than once, so it is read more than once")
    return files
