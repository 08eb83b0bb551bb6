from sortig.workflow.plan import COMPRESS


rule compress:
    """Pack a dataset's streams to 2 bits a base plus masks. The result is kept, so a new k starts here."""
    input:
        inputs(COMPRESS),
    output:
        **outputs(COMPRESS),
    log:
        **logs(COMPRESS),
    priority: priority
    group:
        gpu_group
    conda:
        environment
    threads: threads_for(COMPRESS)
    resources:
        **resources_for(COMPRESS),
    params:
        command=command(COMPRESS),
    shell:
        RUN_SCRIPT
