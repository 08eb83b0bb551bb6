"""The compacted de Bruijn graph."""
