"""Takes the tutorial's study to bins with sortig and with the usual chain of tools, and scores each bin.

    python scripts/study_data.py FOLDER [--genomes HOST.fa MICROBE.fa ...]
    python benchmarks/chain.py FOLDER

It needs fastp, bowtie2, megahit, samtools, metabat2 and minimap2. The times leave out MetaBAT 2 itself.
"""

import argparse
import io
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
from measure import measure

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"
CHAIN = """
mkdir chain; cd chain; samples=$(tail -n +2 ../samples.csv | cut -d, -f1)
bowtie2-build --threads $0 ../host.fa host
for s in $samples; do
    fastp -w $0 -i ../${s}_R1.fq.gz -I ../${s}_R2.fq.gz -o trimmed1.fq.gz -O trimmed2.fq.gz
    bowtie2 -p $0 -x host -1 trimmed1.fq.gz -2 trimmed2.fq.gz --un-conc-gz ${s}_R%.fq.gz -S /dev/null
done
megahit -t $0 -1 $(ls *_R1.fq.gz | paste -sd,) -2 $(ls *_R2.fq.gz | paste -sd,) -o megahit
cut -d' ' -f1 megahit/final.contigs.fa > contigs.fa
bowtie2-build --threads $0 contigs.fa contigs
for s in $samples; do
    bowtie2 -p $0 -x contigs -1 ${s}_R1.fq.gz -2 ${s}_R2.fq.gz | samtools sort -@ $0 -o $s.bam
    samtools index $s.bam
done
jgi_summarize_bam_contig_depths --outputDepth depth.tsv *.bam
"""
RUNS = {"sortig": ("sortig run", "results/group-gut"), "chain": (CHAIN, "chain")}


def score_bin(path: Path) -> tuple[str, float, float]:
    """Its main genome, the share of that genome which it holds, and that genome's share of it."""
    paf = subprocess.run(
        ["minimap2", "-cx", "asm10", "truth.fa", path], capture_output=True, check=True
    ).stdout
    hits = pd.read_table(io.BytesIO(paf), names=["contig", "length", "genome", "size"], usecols=[0, 1, 5, 6])
    bases = hits.drop_duplicates("contig").groupby(["genome", "size"])["length"].sum()
    genome, size = bases.idxmax()
    return genome, bases.max() / size, bases.max() / bases.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    config = re.findall("```yaml\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)[0]
    os.chdir(parser.parse_args().folder)
    Path("config.yaml").write_text(config)
    print("tool\tseconds\tgenome\tcompleteness\tpurity")
    for tool, (script, folder) in RUNS.items():
        shutil.rmtree(Path(folder).parts[0], ignore_errors=True)
        command = ["bash", "-eo", "pipefail", "-c", script, len(os.sched_getaffinity(0))]
        seconds = measure([command], Path(f"{tool}.log")).seconds
        binner = (
            f"metabat2 -i {folder}/contigs.fa -a {folder}/depth.tsv -m 1500 --seed 1 -o {folder}/bins/bin"
        )
        measure([list(binner.split())], Path("metabat.log"))
        for genome, *shares in sorted(map(score_bin, Path(folder, "bins").glob("*.fa"))):
            print(tool, f"{seconds:.1f}", genome, *(f"{own:.4f}" for own in shares), sep="\t", flush=True)


if __name__ == "__main__":
    main()
