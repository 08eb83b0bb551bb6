rule sort:
    """Extract and sort the substrings of one shard's blocks."""
    input:
        reference=reference,
        plan=PATHS.plan,
    output:
        manifest=temp(PATHS.shard),
    log:
        f"{PATHS.logs}/sort.{{table}}.{{shard}}.log",
    group:
        gpu_group
    conda:
        environment
    threads: threads_for("sort")
    resources:
        **resources_for("sort"),
    params:
        version=1,
        settings=sort_settings,
        command=command("sort", sort_settings),
    shell:
        RUN_SCRIPT
