rule unitigs:
    """Compact the de Bruijn graph of the counted k-mers."""
    input:
        reference=reference,
    output:
        **PATHS.unitigs,
    log:
        f"{PATHS.logs}/unitigs.log",
    group:
        gpu_group
    conda:
        environment
    threads: threads_for("unitigs")
    resources:
        **resources_for("unitigs"),
    params:
        version=1,
        settings=unitig_settings,
        command=command("unitigs", unitig_settings),
    shell:
        RUN_SCRIPT
