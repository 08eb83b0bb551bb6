"""Per-item loops, written once in Python and compiled for the GPU and for the CPU."""
