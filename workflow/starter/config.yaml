# Run from this folder: sortig run
# Relative paths start here. A key that is commented out shows its default, or an example where it says so.

samples: samples.tsv # one row per dataset or lane; a column sets any of the dataset keys below

# outdir: results
# tmpdir: results/.tmp     # intermediates; on a cluster every node must see it
# backend: auto            # auto, gpu or cpu
# gpus: all                # or how many to use
# gpu_memory: auto         # for each job, such as 8GB
# group_products: [contigs, depth, bam] # example: make a study of each group in the sheet

# Dataset keys. Here they hold for every dataset that does not set its own.
products: [counts] # any of index, counts, histogram, unitigs, contigs, reads
# host: human              # example: remove the reads of this dataset's genome
k: 31 # 1 to 255; odd for unitigs; never affects contigs
# shards: auto             # sort jobs per dataset

# seed: 12of19             # example; index only, in place of k: 12of19, 14of22 or a pattern of 1 and 0
# step: 1                  # index only: keep every step-th position of each record
# softmask: keep           # index only: skip drops windows that touch lowercase, and is the default with a seed

# min_count: 1             # counts and unitigs: drop rarer k-mers; distances choose their own
# canonical: true          # counts and histogram: a k-mer and its reverse complement are one

# assembly_min_count: 2    # this and the rest: contigs only
# k_list: [21, 29, 39]     # example; the default follows the read length
# min_contig_length: 200
# min_contig_depth: 0      # drop contigs of a lower mapped depth
# trim: true               # cut adapters and poly-G tails first
# variants: auto           # merge haplotypes, or keep strains apart
# contig_prefix: ""        # before each contig's name; {dataset} expands

# Datasets can also stand here, beside the sheet's or in place of it. For example:
# datasets:
#   genome:
#     files: genome.fa.gz
#     products: [index]
#   gut:
#     r1: L*_R1.fq.gz # a path, a glob, or a list of them
#     r2: L*_R2.fq.gz
#     products: [counts, contigs]

# A study is a product of several datasets. For example:
# studies:
#   all:
#     datasets: [genome, gut] # without it, the rows whose study or group column holds its name
#     products: [distances] # any of contigs (a co-assembly), depth, bam, distances, alignment
