from sortig.products.alignment import ALIGNMENTS


rule alignments:
    """Sum up each dataset's alignment, in alignments.tsv."""
    input:
        inputs(ALIGNMENTS),
    output:
        **outputs(ALIGNMENTS),
    log:
        **logs(ALIGNMENTS),
    priority: priority
    conda:
        "../envs/cpu.yaml"
    threads: threads_for(ALIGNMENTS)
    resources:
        **resources_for(ALIGNMENTS),
    params:
        command=command(ALIGNMENTS),
    shell:
        RUN_SCRIPT
