from sortig.products.contigs import ASSEMBLE


rule assemble:
    """Assemble reads into contigs.fa and its three companions. A killed job resumes at a checkpoint."""
    input:
        inputs(ASSEMBLE),
    output:
        **outputs(ASSEMBLE),
    log:
        **logs(ASSEMBLE),
    priority: priority
    group:
        gpu_group
    conda:
        environment
    threads: threads_for(ASSEMBLE)
    resources:
        **resources_for(ASSEMBLE),
    params:
        command=command(ASSEMBLE),
    shell:
        RUN_SCRIPT
