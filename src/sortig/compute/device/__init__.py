"""Where kernels run: a leased GPU, or the CPU's threads."""
