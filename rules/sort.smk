# From a dataset's files to its packed reference, and from that to a sorted table: an index, or counts.

DATASETS = RUN.names(lambda result: result.job == "compress")
STUDY_TABLE = r"counts_k\d+_min\d+"
TABLE = f"index|counts|{STUDY_TABLE}"
TABLE_KEYS = SHAPED_BY["counts"] + SHAPED_BY["index"]


rule ingest:
    """Decompress, parse and check one file, into a stream of bases and its records."""
    input:
        with_recipe("ingest.{file}", sequences=sequence_file),
    output:
        temp(directory(TMP / "streams/{file}")),
    log:
        OUT / "logs/ingest.{file}.log",
    wildcard_constraints:
        dataset=DATASETS,
        file=r"\d+",
    priority: by_size
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("ingest.{file}")
    resources:
        **resources_for("ingest.{file}", Cost(1500, minutes_per_gbp=2)),
    params:
        job=request("ingest.{file}"),
    script:
        "../scripts/ingest.py"


rule compress:
    """Pack a dataset's streams at two bits a base. A GPU reads large FASTQ files here, with no `ingest`."""
    input:
        with_recipe("compress", streams=streams, sequences=files_for_gpu, hosts=host_tables),
    output:
        reference=directory(TMP / "reference"),
        records=directory(TMP / "records"),
    log:
        OUT / "logs/compress.log",
    wildcard_constraints:
        dataset=DATASETS,
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("compress")
    resources:
        **resources_for("compress", Cost(2000, 700, 1)),
    params:
        job=request("compress"),
    script:
        "../scripts/compress.py"


rule chunk:
    """Cut the range of keys into blocks, and deal them into shards."""
    input:
        with_recipe("chunk.{table}", reference=TMP / "reference", records=TMP / "records"),
    output:
        temp(TMP / "{table}.plan.json"),
    log:
        OUT / "logs/chunk.{table}.log",
    wildcard_constraints:
        dataset=DATASETS,
        table=TABLE,
    priority: by_size
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("chunk.{table}")
    resources:
        **resources_for("chunk.{table}", Cost(1000, 700, 1)),
    params:
        **settings("chunk.{table}", *TABLE_KEYS),
        job=request("chunk.{table}"),
    script:
        "../scripts/chunk.py"


rule sort:
    """Extract and sort the substrings of one shard's blocks."""
    input:
        with_recipe(
            "sort.{table}.{shard}",
            reference=TMP / "reference",
            records=TMP / "records",
            plan=TMP / "{table}.plan.json",
        ),
    output:
        temp(directory(TMP / "{table}.shard{shard}")),
    log:
        OUT / "logs/sort.{table}.{shard}.log",
    wildcard_constraints:
        dataset=DATASETS,
        table=TABLE,
        shard=r"\d+",
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("sort.{table}.{shard}")
    resources:
        **resources_for("sort.{table}.{shard}", cpu=Cost(1000, 700, 20), gpu=Cost(4000, 700, 2)),
    params:
        job=request("sort.{table}.{shard}"),
    script:
        "../scripts/sort.py"


# A merge uses up its shards, so only a new run, which sorts them again, can repeat it.
rule merge:
    """Check the seams between the shards of counts, and join them."""
    input:
        with_recipe(
            "merge.{table}",
            reference=TMP / "reference",
            records=TMP / "records",
            shards=of_shards("merge.{table}", TMP / "{table}.shard{shard}"),
        ),
    output:
        [OUT / "{table}" / name for name in ("kmers.npy", "counts.npy", "histogram.tsv", "manifest.json")],
        done("merge.{table}"),
    log:
        OUT / "logs/merge.{table}.log",
    wildcard_constraints:
        dataset=RUN.names(lambda result: result.files == FILES["counts"]),
        table="counts",
    priority: by_size
    retries: 0
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("merge.{table}")
    resources:
        **resources_for("merge.{table}", Cost(1000, 100, 3)),
    params:
        **settings("merge.{table}", *TABLE_KEYS),
        job=request("merge.{table}"),
    script:
        "../scripts/merge.py"


use rule merge as merge_histogram with:
    output:
        [OUT / "{table}" / name for name in ("histogram.tsv", "manifest.json")],
        done("merge.{table}"),
    wildcard_constraints:
        dataset=makers("histogram"),
        table="counts",


use rule merge as merge_index with:
    output:
        [OUT / "{table}" / Path(name).name for name in FILES["index"]],
        done("merge.{table}"),
    wildcard_constraints:
        dataset=makers("index"),
        table="index",


# Counts that only a study needs go to tmpdir.
use rule merge as merge_for_study with:
    output:
        temp(directory(TMP / "{table}")),
    wildcard_constraints:
        dataset=DATASETS,
        table=STUDY_TABLE,


rule table_folder:
    """No job. It lets the folder stand for its files: as an output, Snakemake would delete all that is in it."""
    input:
        table_files,
    log:
        OUT / "{table}",
    wildcard_constraints:
        dataset=DATASETS,
        table="index|counts",
