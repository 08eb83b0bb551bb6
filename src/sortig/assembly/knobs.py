import os


def knob(name: str, default: int) -> int:
    return int(os.environ.get("K_" + name, default))
