rule assemble:
    """Assemble reads into contigs. A killed job resumes at its last k."""
    input:
        reference=reference,
        records=per_file(PATHS.records),
    output:
        contigs=PATHS.contigs,
    log:
        f"{PATHS.logs}/assemble.log",
    group:
        gpu_group
    conda:
        environment
    threads: threads_for("assemble")
    resources:
        **resources_for("assemble"),
    params:
        version=1,
        settings=assembly_settings,
        command=command("assemble", assembly_settings),
    shell:
        RUN_SCRIPT
