"""The kernel language, the devices that run it, and the `Engine` that opens them."""
