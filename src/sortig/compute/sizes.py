"""Memory sizes as users write them."""

import re

import humanfriendly

from sortig.errors import SortigError


def parse_size(text: str) -> int:
    """Bytes of `8GB` (decimal) or `8GiB` (binary). A bare number is refused: nobody means bytes."""
    if not re.fullmatch(r"\d+(\.\d+)?\s*[KMGT](i?B)?", text.strip(), re.IGNORECASE | re.ASCII):
        raise SortigError(f"{text!r} is not a size with its unit, such as 8GB or 512MB")
    if not (size := int(humanfriendly.parse_size(text))):
        raise SortigError(f"{text!r} is no memory at all; give a size such as 8GB or 512MB")
    return size
