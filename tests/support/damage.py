"""Hypothesis strategies that damage a text, or one value of a parsed document."""

from hypothesis import strategies as st

_WRONG = st.sampled_from(["", "a b", "3", 3, True, [], ["a"], [{}], [[1]], {}, {"a": 1}])


@st.composite
def damaged(draw, text):
    """The text with some of its characters replaced."""
    inserts = st.text("\n\0 -=+@:;()[]{}\"'#|/\\*.1av", max_size=4)
    for place, insert in draw(st.lists(st.tuples(st.integers(0, len(text)), inserts), max_size=6)):
        text = text[:place] + insert + text[place + 1 :]
    return text


@st.composite
def with_a_wrong_value(draw, document):
    """The document with one value, at any depth, replaced by one of another kind."""
    if not document or not isinstance(document, dict | list):
        return draw(_WRONG)
    copy = document.copy()
    key = draw(st.sampled_from([*copy] if isinstance(copy, dict) else range(len(copy))))
    deeper = with_a_wrong_value(copy[key])
    copy[key] = draw(st.one_of(deeper, deeper, deeper, _WRONG))
    return copy
