"""Files: FASTA and FASTQ, compression, stored folders and arrays, and text."""
