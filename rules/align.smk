from sortig.products.alignment import ALIGN


rule align:
    """Align one of a study's datasets to the target."""
    input:
        inputs(ALIGN),
    output:
        **outputs(ALIGN),
    log:
        **logs(ALIGN),
    priority: priority
    conda:
        environment
    threads: threads_for(ALIGN)
    resources:
        **resources_for(ALIGN),
    params:
        command=command(ALIGN),
    shell:
        RUN_SCRIPT
