# The de Bruijn graph's products.


rule unitigs:
    """Compact the graph of a dataset's counted k-mers."""
    input:
        with_recipe("unitigs", reference=TMP / "reference", records=TMP / "records"),
    output:
        multiext(str(OUT / "unitigs"), ".fa", ".gfa"),
        done("unitigs"),
    log:
        OUT / "logs/unitigs.log",
    wildcard_constraints:
        dataset=makers("unitigs"),
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("unitigs")
    resources:
        **resources_for("unitigs", cpu=Cost(1000, 4000, 15), gpu=Cost(4000, 1200, 2)),
    params:
        **settings("unitigs", *SHAPED_BY["unitigs"]),
        job=request("unitigs"),
    script:
        "../scripts/unitigs.py"


rule assemble:
    """Assemble a dataset's short reads, or those of a study's members together."""
    input:
        with_recipe(
            "assemble",
            reference=of_members(MEMBER_TMP / "reference"),
            records=of_members(MEMBER_TMP / "records"),
        ),
    output:
        multiext(str(OUT / "contigs"), ".fa", ".gfa", ".tsv", ".depth.tsv"),
        done("assemble"),
    log:
        OUT / "logs/assemble.log",
    wildcard_constraints:
        dataset=makers("contigs"),
    priority: by_size
    conda:
        gpu_environment
    threads: threads_for("assemble")
    resources:
        **resources_for("assemble", cpu=Cost(2000, 1500, 15), gpu=Cost(4000, 1200, 1)),
    params:
        **settings("assemble", *SHAPED_BY["contigs"]),
        job=request("assemble"),
    script:
        "../scripts/assemble.py"
