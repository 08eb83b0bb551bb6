"""`Strings` against `str.join`."""

import random
import sys

import numpy as np
import pytest

from sortig.sequence.strings import Strings


@pytest.mark.parametrize("seed", range(20))
def test_any_stretch_is_that_of_the_joined_strings(seed):
    rng = random.Random(seed)
    sizes = rng.choices([0, 0, 1, 7, 300], k=rng.randrange(30))
    parts = [
        rng.choice([str, np.str_])("".join(rng.choices("ACGTé\N{DNA DOUBLE HELIX}", k=n))) for n in sizes
    ]
    strings, joined = Strings(parts), "".join(parts).encode()
    assert strings.sizes.tolist() == [len(part.encode()) for part in parts]
    del parts
    for _ in range(50):
        start, stop = sorted(
            rng.choice([rng.randint(0, len(joined)), *strings.bounds[::7]]) for _ in range(2)
        )
        out = np.zeros(stop - start + 2, np.uint8)
        strings.read_into(start, out[1:-1])
        assert out.tobytes() == b"\0" + joined[start:stop] + b"\0"


@pytest.mark.parametrize(("wrong", "error"), [(b"A", TypeError), (None, TypeError), ("\ud800", UnicodeError)])
def test_what_has_no_text_is_refused(wrong, error):
    with pytest.raises(error):
        Strings(["A", wrong, "C"])


def test_each_string_is_kept_alive_and_then_let_go():
    string = str(random.Random(1).random())
    before = sys.getrefcount(string)
    strings = Strings([string] * 5)
    assert sys.getrefcount(string) == before + 5
    del strings
    with pytest.raises(TypeError):
        Strings([string, None, string])
    assert sys.getrefcount(string) == before
