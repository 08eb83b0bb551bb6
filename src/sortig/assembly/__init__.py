"""Short reads into contigs."""
