import numpy as np
import pytest

from sortig import sort_substrings


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def xp(request):
    return pytest.importorskip(request.param)


@pytest.mark.parametrize("words", range(1, 17))
def test_it_equals_lexsort(xp, words):
    rng = np.random.default_rng(words)
    values = rng.integers(0, 2**64, 3, dtype=np.uint64)
    for rows in 0, 1, 20_000:
        keys = values[rng.choice(3, (rows, words), p=[0.8, 0.1, 0.1])]
        keys[::7] = rng.integers(0, 2**64, keys[::7].shape, dtype=np.uint64)
        given = xp.array(keys, order="F")
        order = sort_substrings(given)
        assert isinstance(order, xp.ndarray)
        assert order.tolist() == np.lexsort(keys.T[::-1]).tolist()
        assert given.tolist() == keys.tolist()


@pytest.mark.parametrize(
    "keys", [[1, 2], np.zeros(3), np.zeros((2, 2, 2), np.uint64), np.zeros((2, 0), np.uint64)]
)
def test_other_arrays_are_refused(keys):
    with pytest.raises(TypeError, match="uint64"):
        sort_substrings(keys)
