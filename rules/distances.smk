from sortig.products.distances import DISTANCES


rule distances:
    """Merge the sorted counts of a study's datasets, into distances.tsv."""
    input:
        inputs(DISTANCES),
    output:
        **outputs(DISTANCES),
    log:
        **logs(DISTANCES),
    priority: priority
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(DISTANCES)
    resources:
        **resources_for(DISTANCES),
    params:
        command=command(DISTANCES),
    shell:
        RUN_SCRIPT
