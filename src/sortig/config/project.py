"""The user's config, checked and resolved into datasets, studies and what each is to make."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

from sortig.compute.sizes import parse_size
from sortig.config.groups import Groups
from sortig.config.input_paths import list_files
from sortig.config.keys import PATH_KEYS, PRODUCTS, SHAPED_BY, Kind, Settings
from sortig.config.schema import NEAR_MISS, SECTIONS, Schema, check_name, nearest, split_list
from sortig.config.settings import stage_settings
from sortig.config.sheet import Sheet, read_sheet
from sortig.errors import SortigError
from sortig.io.inputs import InputFile, Keeps, Role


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
    hosts: list[str] = field(default_factory=list)
    """The datasets whose reads are removed from this one."""
    keeps: Keeps = Keeps.NAMES
    min_count: int | None = None
    """A dataset's own, which holds in `distances` whatever the study's."""
    may_be_blank: bool = False
    """Whether it may have no records, as a negative control does."""
    needs_short_reads: bool = False
    """Whether it is mapped, and nothing else can be made of it from long reads."""
    warnings: list[str] = field(default_factory=list)
    """Of the config."""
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


def load_config(config: Mapping[str, Any], *, is_shared: bool = False, is_command: bool = False) -> Config:
    """Check all that can be checked without opening a sequence file. A shared config has others' keys too."""
    schema = Schema()
    own_keys = (key for key in config if not is_shared or nearest(str(key), schema.top.keys, NEAR_MISS))
    given = schema.top.check({key: config[key] for key in own_keys if key not in SECTIONS.values()}, "config")
    top = schema.top.defaults | given
    datasets, sheet = _listed(config, "dataset", schema), Sheet({}, {}, [])
    if top["samples"]:
        sheet = read_sheet(_path(top["samples"]), schema.entries["dataset"])
        if both := next((name for name in sheet.datasets if name in datasets), None):
            raise SortigError(f"dataset {both}: is in {top['samples']} and under datasets; keep one")
        datasets |= sheet.datasets
    if not datasets:
        where = f"add a row to {top['samples']}" if top["samples"] else "give datasets or samples"
        short = " with short reads" if sheet.long_reads_only else ""
        raise SortigError(f"config: has no dataset{short}; {where}")
    labels = " ".join(cell for lanes in sheet.lanes.values() for _, cells in lanes for cell in cells)
    studies = _listed(config, "study", schema, set(split_list(labels)))
    outdir = _folder("outdir", top["outdir"])
    tmpdir = _folder("tmpdir", top["tmpdir"]) if top["tmpdir"] else outdir / ".tmp"
    if tmpdir.resolve() == outdir.resolve():
        raise SortigError("config: tmpdir must not be outdir itself; leave it unset, or name another folder")
    gpu_memory = _gpu_memory(top["gpu_memory"])

    groups = Groups(sheet.lanes, studies)
    if top["group_products"] and not any(cells for lanes in sheet.lanes.values() for _, cells in lanes):
        raise SortigError("config: group_products needs a sample sheet with a group column")
    undeclared = groups.undeclared() if top["group_products"] else []
    studies |= {label: {"products": top["group_products"]} for label in undeclared}
    members = {name: _members(name, own, datasets, groups) for name, own in studies.items()}
    # A study and a dataset cannot share a folder. nf-core/mag names its groups so too.
    folders = {
        name: check_name(f"group-{name}", f"the sheet's group {name!r}", "study")
        if name in sheet.datasets or name in undeclared
        else name
        for name in studies
    }
    _check_distinct([*datasets, *folders.values()])
    targets = {
        name: _target(name, top | own, [*datasets, *folders.values()]) for name, own in studies.items()
    }
    studied = {member for names in members.values() for member in names} | set(targets.values())
    hosts = _hosts(datasets, top, set(targets.values()) - {name for own in members.values() for name in own})
    genomes = {host for own in hosts.values() for host in own}
    studied |= genomes
    strays = [name for name in sheet.datasets if studies and name not in studied]
    skipped = {name for name in strays if not (top | datasets[name])["products"]}
    entries = {
        name: _dataset(
            name,
            top | ({"products": None} if name in genomes else {}),
            given | own,
            own,
            name not in studied,
            is_command,
        )
        for name, own in datasets.items()
        if name not in skipped
    }
    for name, entry in entries.items():
        entry.may_be_blank = len(entries.keys() - genomes) > 1 and name not in {*targets.values(), *genomes}
        entry.hosts = hosts[name]
    holders = {}
    for name, own in studies.items():
        products = _products(name, "study", top | {"products": None} | own, required=True)
        own_members, folder = [entries[member] for member in members[name]], folders[name]
        entries[folder] = Entry(folder, "study", products, members=own_members, target=targets[name])
        if not (top | own)["coassemble"] and "contigs" in products:
            entries |= _one_for_each_member(entries.pop(folder), datasets)
        for member in own_members if "bam" in products else ():
            member.keeps = Keeps.TEXT
        holders[name] = folder if folder in entries else [*entries][-1]
    for entry in entries.values():
        if entry.target and entry.target not in entries:
            raise SortigError(
                f"study {entry.name}: its target {entry.target} is not coassembled; name one of its members"
            )
    _mark_short_reads(entries.values())
    has_groups = not all(own.get("datasets") for own in studies.values())
    for name in (name for name in strays if has_groups or name in skipped):
        study, cause = groups.why_in_none(name)
        fate = "is skipped" if name in skipped else "is in no study"
        entries[holders[study]].warnings.append(f"sample {name} {fate}: {cause}")
    if names := ", ".join(sheet.long_reads_only):
        [*entries.values()][-1].warnings.append(f"samples with long reads only are skipped: {names}")
    gpus = None if top["gpus"] == "all" else top["gpus"]
    return Config(outdir, tmpdir, top["backend"], gpus, gpu_memory, entries)


def _dataset(
    name: str, top: Settings, given: Settings, own: Settings, required: bool, allows_pipes: bool
) -> Entry:
    """`given` holds the keys that are written, at the top or as its `own`, in their order."""
    settings, paths = top | own, {key: value for key, value in given.items() if key in PATH_KEYS}
    settings |= {"min_count": 1} if settings["min_count"] == "auto" else {}
    entry = Entry(name, "dataset", _products(name, "dataset", settings, required=required))
    try:
        entry.files = list_files(cast(dict[Role, list[str]], paths), allows_pipes=allows_pipes)
    except SortigError as error:
        raise SortigError(f"dataset {name}: {error}") from None
    if len({file.path for file in entry.files}) < len(entry.files):
        entry.warnings.append("lists a file more than once, so it is read more than once")
    entry.patterns = [pattern for patterns in paths.values() for pattern in patterns]
    entry.shards = None if settings["shards"] == "auto" else settings["shards"]
    entry.min_count = own.get("min_count")
    entry.keeps = Keeps.TEXT if "reads" in entry.products else Keeps.NAMES
    return entry


def _hosts(
    datasets: dict[str, Settings], top: Settings, references: Collection[str | None]
) -> dict[str, list[str]]:
    """Each dataset's. Neither a host nor a target that is used as it is takes those at the top."""
    named = {host for own in (top, *datasets.values()) for host in own.get("host", ())}
    found = {}
    for name, own in datasets.items():
        is_genome = name in named or (name in references and "contigs" not in ((top | own)["products"] or ()))
        found[name] = list(dict.fromkeys(own.get("host", [] if is_genome else top["host"])))
        for host in found[name]:
            if host not in datasets:
                advice = _hint(host, datasets) or "; list its genome under datasets, and give that name"
                raise SortigError(f"dataset {name}: host {host!r} is no dataset of the config{advice}")
            if name in named:
                raise SortigError(f"dataset {name}: is a host, so it can have none of its own")
            if any(datasets[host].get(role) for role in ("r1", "interleaved")):
                raise SortigError(f"dataset {name}: its host {host} holds reads, but a host must be a genome")
    return found


def _one_for_each_member(study: Entry, datasets: dict[str, Settings]) -> dict[str, Entry]:
    """Each member makes its own contigs, and is the target of a study in a folder of its name."""
    study.products = dict(study.products)
    assembled = study.products.pop("contigs")
    on_contigs = () if study.target not in (None, study.name) else ("alignment", "bam", "depth")
    products = {name: study.products[name] for name in on_contigs if name in study.products}
    study.products = {name: keys for name, keys in study.products.items() if name not in products}
    found = {study.name: study} if study.products else {}
    for member in study.members:
        keys = assembled | {key: value for key, value in datasets[member.name].items() if key in assembled}
        if member.products.setdefault("contigs", keys) != keys:
            raise SortigError(
                f"study {study.name}: its member {member.name} is also assembled with other settings; "
                "give those keys to the member, or at the top"
            )
        if products:
            name = f"{study.name}/{member.name}"
            found[name] = Entry(name, "study", products, members=study.members, target=member.name)
    return found


def _mark_short_reads(entries: Collection[Entry]) -> None:
    mapped = {member for study in entries if "depth" in study.products for member in study.members}
    others = {member for study in entries if "depth" not in study.products for member in study.members}
    targets = {study.target for study in entries}
    for member in mapped - others:
        member.needs_short_reads = member.products.keys() <= {"contigs"} and member.name not in targets


def _listed(
    config: Mapping[str, Any], kind: Kind, schema: Schema, labels: Collection[str] = ()
) -> dict[str, Settings]:
    """YAML reads 0 and 00 alike, so a number passes for a name only if a sheet has it among its `labels`."""
    example = "files: a.fa" if kind == "dataset" else "datasets: [a, b]"
    if not isinstance(listed := config.get(SECTIONS[kind]) or {}, Mapping):
        raise SortigError(
            f"config: {SECTIONS[kind]} must map each name to its settings, as in `gut: {{{example}}}`"
        )
    checked = {}
    for key, settings in listed.items():
        name = str(key) if type(key) is int and str(key) in labels else key
        where = f"{kind} {check_name(name, 'config', kind)}"
        if not isinstance(settings, Mapping | None):
            raise SortigError(f"{where}: must hold settings, such as `{example}`, not {settings!r}")
        checked[name] = schema.entries[kind].check(settings or {}, where)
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


def _members(study: str, own: Settings, datasets: Collection[str], groups: Groups) -> list[str]:
    if not (names := own.get("datasets") or groups.members(study)):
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
    if "bam" in wanted:
        wanted.add("depth")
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
