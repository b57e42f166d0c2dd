"""The server's cache of drawn pages."""

import pytest

from envmatrix.server.cache import PageCache


@pytest.fixture
def drawn_in():
    """Reads pages through a cache that has room for two of 1 kB, and gives those it had to draw."""

    def read(keys, size=1000):
        cache = PageCache(max_bytes=2500)
        drawn = []

        for key in keys:
            assert cache.get(key, lambda key=key: drawn.append(key) or key * size) == key * size
        return "".join(drawn)

    return read


def test_a_page_is_drawn_once(drawn_in):
    assert drawn_in("ababab") == "ab"


def test_the_page_that_was_least_recently_read_makes_room(drawn_in):
    assert drawn_in("abacab") == "abcb"


def test_a_page_that_is_larger_than_the_cache_is_not_kept(drawn_in):
    assert drawn_in("aa", size=3000) == "aa"
