import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from runs import CHECKOUT

from sortig import Engine
from sortig.assembly.settings import AssemblySettings
from sortig.config.project import load_config
from sortig.config.schema import Schema
from sortig.config.settings import stage_settings
from sortig.errors import SortigError
from sortig.report.tables import COLUMNS
from sortig.sort.table import TableSettings

SCHEMA = yaml.safe_load((CHECKOUT / "workflow/schemas/config.schema.yaml").read_text())


def one(top=(), **settings):
    return {"products": ["counts"], "datasets": {"a": {"files": "a.fa"} | settings}} | dict(top)


def study(name="s", **settings):
    return one({"studies": {name: {"datasets": ["a"], "products": ["distances"]} | settings}})


def dataset(**settings):
    return load_config(one(**settings)).entries["a"]


def settings_of(entry):
    return {product: stage_settings(product, keys) for product, keys in entry.products.items()}


def test_defaults():
    config = load_config(one(products=["index", "counts", "unitigs", "contigs"]))
    assert (config.outdir, config.tmpdir) == (Path("results"), Path("results/.tmp"))
    assert (config.backend, config.gpus, config.gpu_memory) == ("auto", None, None)
    a = config.entries["a"]
    assert settings_of(a) == {
        "index": TableSettings("index", 31, False),
        "counts": TableSettings("counts", 31, True),
        "unitigs": TableSettings("counts", 31, True),
        "contigs": AssemblySettings(2, None, 200, 0, True, "auto", ""),
    }
    assert a.shards is None


def test_a_dataset_overrides_the_top_and_null_restores_the_default():
    datasets = {"a": None, "b": {"k": 5}, "c": {"k": None}}
    config = load_config({"products": "counts", "files": "a.fa", "k": 21, "datasets": datasets})
    assert [dataset.products["counts"]["k"] for dataset in config.entries.values()] == [21, 5, 31]


def test_text_from_the_command_line_is_typed():
    a = dataset(k="25", canonical="False", shards="3", products="counts,contigs", k_list="21 29")
    assert (settings_of(a)["counts"], a.shards, a.products["contigs"]["k_list"]) == (
        TableSettings("counts", 25, False),
        3,
        [21, 29],
    )


@pytest.mark.parametrize(
    ("settings", "table"),
    [
        ({"seed": "12of19"}, TableSettings("index", seed="1110100110010101111", skip_lowercase=True)),
        ({"seed": 11011, "softmask": "keep", "step": 3}, TableSettings("index", seed="11011", step=3)),
        ({"softmask": "skip", "k": 9, "min_count": 4}, TableSettings("index", 9, skip_lowercase=True)),
    ],
)
def test_index_settings(settings, table):
    assert settings_of(dataset(products=["index"], **settings)) == {"index": table}


def test_a_setting_shapes_only_the_products_that_use_it():
    a = dataset(products=["histogram", "unitigs", "contigs"], min_count=3, canonical=False, seed="12of19")
    assert settings_of(a)["histogram"] == TableSettings("counts", 31, False, keep_kmers=False)
    assert settings_of(a)["unitigs"] == TableSettings("counts", 31, True, min_count=3)
    assert "k" not in dataset(products=["contigs"], k=4).products["contigs"]


@pytest.mark.parametrize("path", ["", "a.fa\0"])
@pytest.mark.parametrize("key", ["files", "r1", "outdir", "tmpdir", "samples"])
def test_what_no_file_can_be_called_is_refused(key, path):
    with pytest.raises(SortigError, match=f"{key} must be (a|the) path"):
        load_config(one({key: path}))


@pytest.mark.parametrize("below", ["", "/results"])
@pytest.mark.parametrize("key", ["outdir", "tmpdir"])
def test_a_file_where_a_folder_must_go_is_refused(key, below):
    with pytest.raises(SortigError, match=rf"{key} must be a folder, but .*test_config\.py is a file"):
        load_config(one({key: __file__ + below}))


def test_files_keep_the_order_listed():
    config = {"products": "index", "datasets": {"a": {"r1": ["./b", "c d"], "r2": ["e", "f"], "files": "g"}}}
    files = [(file.role, file.path) for file in load_config(config).entries["a"].files]
    assert files == [("r1", "b"), ("r1", "c d"), ("r2", "e"), ("r2", "f"), ("files", "g")]


@pytest.mark.parametrize(("text", "size"), [("8GB", 8 * 10**9), ("512 mb", 512 * 10**6), ("1.5GiB", 3 << 29)])
def test_gpu_memory(text, size):
    assert Engine(gpu_memory=load_config(one({"gpu_memory": text})).gpu_memory).gpu_memory == size


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (one(min_cont=2), "dataset a: unknown key 'min_cont'.*'min_count'"),
        (one({"dataset": {}}), "config: unknown key 'dataset'.*'datasets'"),
        (one(backend="cpu"), "dataset a: backend holds for the whole run"),
        (one(products=["count"]), "dataset a: products must be.*did you mean 'counts'"),
        (one(products=None), "dataset a: has no products"),
        (one({"backend": "gppu"}), "backend must be auto, gpu or cpu.*did you mean 'gpu'"),
        (one(k=256), "dataset a: k must be a whole number from 1 to 255, not 256"),
        (one(k=0), "k must be"),
        (one(k=True), "k must be"),
        (one(k=21.5), "k must be"),
        (one(k=[21, 31]), "k must be"),
        (one(min_count="1,000"), "min_count must be"),
        (one(k=30, products=["unitigs"]), "dataset a: k must be odd for unitigs"),
        (one(shards=0), "shards must be auto, or"),
        (one(seed="12of18"), "did you mean '12of19'"),
        (one(seed="0110"), "starts and ends with 1"),
        (one(seed="1" * 33, products=["index"]), "32 1s at most"),
        (one(k_list=[21, 30]), "k_list must be a rising list of odd"),
        (one(k_list=[29, 21], products=["contigs"]), "k_list must be a rising list"),
        (one(contig_prefix="my sample"), "without spaces"),
        (one(contig_prefix='"a'), 'not starting with .* or "'),
        (one(contig_prefix="a\n", products=["contigs"]), "contig_prefix"),
        (one(products=["distances"]), "dataset a: products must be.*distances is for a study"),
        (one({"products": ["distances"]}), "config: products must be.*distances is for a study"),
        (study(products=None), "study s: has no products; set them to one or more of .*depth, distances"),
        (study(products=["counts"]), "study s: products must be.*counts is for a dataset"),
        (study(files="a.fa"), "study s: files is for a dataset"),
        (study(backend="cpu"), "study s: backend holds for the whole run"),
        (study(datasets=None), "study s: has no datasets"),
        (study(datasets=["aa"]), "study s: 'aa' is no dataset of the config; did you mean 'a'"),
        (study(datasets=["a", "s"]), "study s: 's' is no dataset"),
        (study(datasets=["a", "a"]), "study s: lists dataset a twice"),
        (study(datasets=[7]), "put it in quotes"),
        (study("a"), "a names both a dataset and a study"),
        (study("A"), "differ only in case"),
        (study("reports"), "study name 'reports' is taken"),
        (one({"studies": ["a"]}), "studies must map each name"),
        (one(contig_prefix=7), "put it in quotes"),
        (one(contig_prefix="{sample}", products=["contigs"]), "can expand only {dataset}"),
        (one(files=[]), "dataset a: has no input"),
        (one(r1=["a", "b"], r2="c"), "r1 lists 2 and r2 1 files"),
        (one(r1="a.fq", r2="a.fq"), "r1 and r2 are both a.fq"),
        (one({"gpu_memory": 8}), "gpu_memory must be auto or a size"),
        (one({"gpu_memory": "0GB"}), "gpu_memory must be auto or a size"),
        (one({"gpus": 0}), "gpus must be all, or"),
        (one({"tmpdir": "./results"}), "tmpdir must not be outdir"),
        (one({"samples": "absent.tsv"}), "absent.tsv: the sample sheet cannot be read"),
        (one({"datasets": {}}), "has no dataset"),
        (one({"datasets": ["a.fa"]}), "datasets must map each name"),
        (one({"datasets": {"a": "a.fa"}}), "dataset a: must hold settings"),
        (one({"datasets": yaml.safe_load("010: {}")}), "put the name in quotes"),
        (one({"datasets": yaml.safe_load("NO: {}")}), "put the name in quotes"),
        (one({"datasets": {"gut": {}, "GUT": {}}}), "differ only in case"),
        (one({"datasets": {"reports": {}}}), "taken by the reports"),
        (one({"datasets": {"../a": {}}}), "must start with a letter or digit"),
        (one({"datasets": {"a\n": {}}}), "must start with a letter or digit"),
    ],
)
def test_refused(config, message):
    with pytest.raises(SortigError, match=message):
        load_config(config)


def test_a_study_inherits_keys_but_no_products_and_its_members_need_none():
    config = study(min_count=2) | {"k": 21}
    assert load_config(config).entries["s"].products == {"distances": {"k": 21, "min_count": 2}}
    a, s = load_config(config | {"products": None}).entries.values()
    assert (a.products, s.members) == ({}, [a])


def test_released_columns_keep_their_places_and_the_docs_explain_each():
    released = (
        "dataset status error records bases skipped_bases windows kmers_total kmers_distinct kmers_kept "
        "unitigs unitig_bases contigs contig_bases contig_n50 contig_longest reads_mapped gc contig_depth "
        "insert_size proper_pairs reads_trimmed adapter genome_size warnings reads_on_target dataset_pairs "
        "aligned_bases identity"
    )
    assert COLUMNS["datasets"].startswith(released)
    docs = (CHECKOUT / "docs/reports.md").read_text()
    assert {name for names in COLUMNS.values() for name in names.split() if f"`{name}`" not in docs} == set()


def test_a_shared_config_may_have_other_keys_but_no_near_miss():
    assert list(load_config(one({"genome": "hg38", "threads": 3}), is_shared=True).entries) == ["a"]
    with pytest.raises(SortigError, match="the nearest valid key is 'min_count'"):
        load_config(one({"mincount": 2}), is_shared=True)


def test_the_schema_file_is_what_the_keys_declare():
    assert Schema().document() == SCHEMA, "run `make schema`"


def test_the_schema_serves_other_validators():
    jsonschema.validate({"datasets": {"a": {"files": ["a.fa"], "k": 21}}}, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"datasets": {"a": {"kk": 21}}}, SCHEMA)


def test_the_reference_lists_every_key_and_its_example_loads():
    text = (CHECKOUT / "config/README.md").read_text()
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE))
    assert set(SCHEMA["properties"]) <= set(re.findall(r"`(\w+)`", first_cells))
    example = re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1]
    assert list(load_config(yaml.safe_load(example)).entries) == ["hg38", "gut", "skin", "body"]
