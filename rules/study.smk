# A study's depths and distances.


rule target:
    """Pack the contigs that are a study's target."""
    input:
        with_recipe("target", contigs=OUT / "contigs.fa"),
    output:
        reference=directory(TMP / "contigs.reference"),
        records=directory(TMP / "contigs.records"),
    log:
        OUT / "logs/target.log",
    wildcard_constraints:
        dataset=makers("contigs"),
    priority: by_size
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("target")
    resources:
        **resources_for("target", Cost(2000, 20, 0.2)),
    params:
        job=request("target"),
    script:
        "../scripts/target.py"


rule map:
    """Map one sample's reads to the target, and measure their depth."""
    input:
        with_recipe(
            "map@{member}",
            target_reference=of_target("reference"),
            target_records=of_target("records"),
            reference=MEMBER_TMP / "reference",
            records=MEMBER_TMP / "records",
        ),
    output:
        [OUT / "depth/{member}" / name for name in SAMPLE_FILES],
        done("map@{member}"),
    log:
        OUT / "logs/map@{member}.log",
    wildcard_constraints:
        dataset=mappers(with_bam=False),
        member=DATASETS,
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("map@{member}")
    resources:
        **resources_for("map@{member}", cpu=Cost(2000, 700, 5), gpu=Cost(4000, 700, 1)),
    params:
        **settings("map@{member}", "trim"),
        job=request("map@{member}"),
    script:
        "../scripts/map.py"


use rule map as map_bam with:
    output:
        [OUT / "depth/{member}" / name for name in SAMPLE_FILES],
        OUT / "bam/{member}.bam",
        done("map@{member}"),
    wildcard_constraints:
        dataset=mappers(with_bam=True),
        member=DATASETS,


rule bam_index:
    """No job. `map_bam` writes the index too, but only the target's records say which of the two kinds."""
    input:
        OUT / "bam/{member}.bam",
    log:
        OUT / "bam/{member}.bam.{kind}",
    wildcard_constraints:
        dataset=mappers(with_bam=True),
        member=DATASETS,
        kind="bai|csi",


rule depth:
    """Put the samples' depths side by side, as binners read them."""
    input:
        with_recipe(
            "depth",
            target_reference=of_target("reference"),
            target_records=of_target("records"),
            samples=of_members(*(OUT / "depth/{member}" / name for name in SAMPLE_FILES)),
        ),
    output:
        OUT / "depth.tsv",
        OUT / "mapping.tsv",
        OUT / "abundance.tsv",
        done("depth"),
    log:
        OUT / "logs/depth.log",
    wildcard_constraints:
        dataset=makers("depth"),
    priority: by_size
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("depth")
    resources:
        **resources_for("depth", Cost(2000, 5, 0.1)),
    params:
        job=request("depth"),
    script:
        "../scripts/depth.py"


rule distances:
    """Count the k-mers that each pair of members shares."""
    input:
        with_recipe("distances", counts=members_counts),
    output:
        OUT / "distances.tsv",
        done("distances"),
    log:
        OUT / "logs/distances.log",
    wildcard_constraints:
        dataset=makers("distances"),
    priority: by_size
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("distances")
    resources:
        **resources_for("distances", Cost(2500, minutes_per_gbp=5)),
    params:
        **settings("distances", *SHAPED_BY["distances"]),
        job=request("distances"),
    script:
        "../scripts/distances.py"
