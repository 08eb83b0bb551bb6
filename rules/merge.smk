rule merge:
    """Check the seams between the shards and join them."""
    input:
        reference=reference,
        records=per_file(PATHS.records),
        manifests=shards,
    output:
        table=directory(PATHS.table),
    log:
        f"{PATHS.logs}/merge.{{table}}.log",
    # It uses up its shards, so only a new run, which sorts them again, can repeat it.
    retries: 0
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("merge")
    resources:
        **resources_for("merge"),
    params:
        version=1,
        settings=merge_settings,
        command=command("merge", merge_settings),
    shell:
        RUN_SCRIPT
