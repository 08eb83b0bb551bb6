from sortig.products.sorting import SORT


rule sort:
    """Extract and sort the substrings of one shard's blocks."""
    input:
        inputs(SORT),
    output:
        **outputs(SORT),
    log:
        **logs(SORT),
    priority: priority
    group:
        gpu_group
    conda:
        environment
    threads: threads_for(SORT)
    resources:
        **resources_for(SORT),
    params:
        command=command(SORT),
    shell:
        RUN_SCRIPT
