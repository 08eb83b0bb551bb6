rule chunk:
    """Cut the key space into blocks that fit the memory, and deal them into shards."""
    input:
        reference=reference,
    output:
        plan=temp(PATHS.plan),
    log:
        f"{PATHS.logs}/chunk.{{table}}.log",
    group:
        gpu_group
    conda:
        "../envs/cpu.yaml"
    threads: threads_for("chunk")
    resources:
        **resources_for("chunk"),
    params:
        version=1,
        settings=chunk_settings,
        command=command("chunk", chunk_settings),
    shell:
        RUN_SCRIPT
