"""What the system refused, in one line."""

import errno

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def describe_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.filename:
        cause = f"{error.filename}: {cause}"
    if error.errno in FULL_DISK:
        cause += "; make room on the disk or lift the limit, then run again"
    return cause
