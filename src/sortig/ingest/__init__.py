"""Reads FASTA and FASTQ files, plain or compressed, into bases, names and lengths."""
