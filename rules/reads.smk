# A host's k-mers, by which `compress` removes its reads; and the reads that stay.


rule host:
    """Make the table of a host's k-mers, once for all of its samples."""
    input:
        with_recipe("host", reference=TMP / "reference", records=TMP / "records"),
    output:
        [OUT / name for name in FILES["host"]],
        done("host"),
    log:
        OUT / "logs/host.log",
    wildcard_constraints:
        dataset=makers("host"),
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("host")
    resources:
        **resources_for("host", HOST_COST),
    params:
        job=request("host"),
    script:
        "../scripts/host.py"


rule reads:
    """Write a dataset's pairs as FASTQ, trimmed and without the host's."""
    input:
        with_recipe("reads.paired", reference=TMP / "reference", records=TMP / "records"),
    output:
        [OUT / name for name in FILES["reads.paired"]],
        done("reads.paired"),
    log:
        OUT / "logs/reads.paired.log",
    wildcard_constraints:
        dataset=RUN.names(lambda result: result.job == "reads.paired"),
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("reads.paired")
    resources:
        **resources_for("reads.paired", Cost(6000, 200, 3)),
    params:
        **settings("reads.paired", "trim"),
        job=request("reads.paired"),
    script:
        "../scripts/reads.py"


use rule reads as reads_single with:
    input:
        with_recipe("reads.single", reference=TMP / "reference", records=TMP / "records"),
    output:
        [OUT / name for name in FILES["reads.single"]],
        done("reads.single"),
    log:
        OUT / "logs/reads.single.log",
    wildcard_constraints:
        dataset=RUN.names(lambda result: result.job == "reads.single"),
    threads: threads_for("reads.single")
    resources:
        **resources_for("reads.single", Cost(6000, 200, 3)),
    params:
        **settings("reads.single", "trim"),
        job=request("reads.single"),
