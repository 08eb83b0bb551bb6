from sortig.products.depth import DEPTH


rule depth:
    """Set the samples' depths side by side, in depth.tsv and mapping.tsv."""
    input:
        inputs(DEPTH),
    output:
        **outputs(DEPTH),
    log:
        **logs(DEPTH),
    priority: priority
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(DEPTH)
    resources:
        **resources_for(DEPTH),
    params:
        command=command(DEPTH),
    shell:
        RUN_SCRIPT
