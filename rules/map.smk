from sortig.products.depth import MAP


rule map:
    """Map one of a study's samples to the target, and measure its depth on each record."""
    input:
        inputs(MAP),
    output:
        **outputs(MAP),
    log:
        **logs(MAP),
    priority: priority
    conda:
        environment
    threads: threads_for(MAP)
    resources:
        **resources_for(MAP),
    params:
        command=command(MAP),
    shell:
        RUN_SCRIPT
