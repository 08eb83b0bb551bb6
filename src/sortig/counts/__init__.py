"""K-mer counts, with their queries and exports."""
