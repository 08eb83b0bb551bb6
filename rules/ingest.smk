from sortig.workflow.plan import INGEST


rule ingest:
    """Decompress, parse and check one file, into a stream of bases and its records."""
    input:
        inputs(INGEST),
    output:
        **outputs(INGEST),
    log:
        **logs(INGEST),
    priority: priority
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(INGEST)
    resources:
        **resources_for(INGEST),
    params:
        command=command(INGEST),
    shell:
        RUN_SCRIPT
