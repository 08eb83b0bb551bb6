"""Numbers as fields of a line of text, for the kernels that write tables on the host."""

from sortig.kernel.language import U8, helper

TAB = 9
NEWLINE = 10
ZERO = 48
MAX_DIGITS = 20


@helper
def put_number(out: U8, at: int, number: int, separator: int) -> int:
    """Write a number and a separator; returns where the text now ends."""
    last = at
    rest = number // 10
    while rest > 0:
        rest = rest // 10
        last += 1
    rest = number
    for back in range(last - at + 1):
        out[last - back] = ZERO + rest % 10
        rest = rest // 10
    out[last + 1] = separator
    return last + 2
