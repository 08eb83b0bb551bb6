from sortig.products.targets import TARGET


rule target:
    """Pack contigs.fa, for the studies that name it as their target."""
    input:
        inputs(TARGET),
    output:
        **outputs(TARGET),
    log:
        **logs(TARGET),
    priority: priority
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(TARGET)
    resources:
        **resources_for(TARGET),
    params:
        command=command(TARGET),
    shell:
        RUN_SCRIPT
