# Each member of a study against the target, as LASTZ aligns them.

# Snakemake takes no param named `self`.
ALIGNMENT_KEYS = [key for key in SHAPED_BY["alignment"] if key not in ("alignment_format", "self")]


rule seed:
    """Find the seed hits of one shard of a query. With a single shard, `align` does that itself."""
    input:
        with_recipe(
            "seed.{shard}@{member}",
            target_reference=of_target("reference"),
            target_records=of_target("records"),
            reference=MEMBER_TMP / "reference",
            records=MEMBER_TMP / "records",
        ),
    output:
        temp(directory(TMP / "{member}.hits{shard}")),
    log:
        OUT / "logs/seed.{shard}@{member}.log",
    wildcard_constraints:
        dataset=makers("alignment"),
        member=DATASETS,
        shard=r"\d+",
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("seed.{shard}@{member}")
    resources:
        **resources_for("seed.{shard}@{member}", cpu=Cost(4000, 2000, 20_000), gpu=Cost(6000, 2000, 15)),
    params:
        **settings("seed.{shard}@{member}", *ALIGNMENT_KEYS),
        job=request("seed.{shard}@{member}"),
    script:
        "../scripts/seed.py"


rule align:
    """Extend a query's seed hits into alignments."""
    input:
        with_recipe(
            "align.{format}@{member}",
            target_reference=of_target("reference"),
            target_records=of_target("records"),
            reference=MEMBER_TMP / "reference",
            records=MEMBER_TMP / "records",
            shards=of_shards("align.{format}@{member}", TMP / "{member}.hits{shard}", least=2),
        ),
    output:
        OUT / "alignment/{member}.{format}",
        done("align.{format}@{member}"),
    log:
        OUT / "logs/align.{format}@{member}.log",
    wildcard_constraints:
        dataset=makers("alignment"),
        member=DATASETS,
        format="[a-z]+",
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("align.{format}@{member}")
    resources:
        **resources_for("align.{format}@{member}", cpu=Cost(4000, 6000, 20_000), gpu=Cost(6000, 6000, 20)),
    params:
        **settings("align.{format}@{member}", *ALIGNMENT_KEYS),
        job=request("align.{format}@{member}"),
    script:
        "../scripts/align.py"


rule alignments:
    """Sum up a study's alignments."""
    input:
        with_recipe("alignments", alignments=members_alignments),
    output:
        OUT / "alignments.tsv",
        done("alignments"),
    log:
        OUT / "logs/alignments.log",
    wildcard_constraints:
        dataset=makers("alignment"),
    priority: by_size
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("alignments")
    resources:
        **resources_for("alignments", Cost(1000)),
    params:
        job=request("alignments"),
    script:
        "../scripts/alignments.py"
