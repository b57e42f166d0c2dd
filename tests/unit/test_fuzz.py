"""Whatever is made of a good input, a parser gives a value or a BadInput."""

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from support.listing_shapes import SHAPES
from support.paths import FORMATS

from envmatrix.errors import BadInput
from envmatrix.formats import pins
from envmatrix.formats.listings import contents, reader
from envmatrix.stacks import matrix_expansion, matrix_file, names, rules

MATRIX = """name: lab
axes: {tensorflow: [2.9, ">=2.12,<2.14"], cudnn: [8.1, 8.6], driver: [535.104.05], python: [3.10]}
packages: [pillow, "numpy<2; python_version < '3.12'"]
env: &shared {TF_CUDNN_USE_AUTOTUNE: 1}
exclude:
  - {tensorflow: 2.9, cuda: 11.8}
include:
  - {torch: 2.1, env: *shared}
"""
POETRY = """[[package]]
name = "app"
version = "1.0"
python-versions = ">=2.7, !=3.0.*"
groups = ["main", "dev"]
markers = {main = "python_version < '3.12'"}
dependencies = {lib = [{version = "^1.2", markers = "os_name == 'nt'"}, {version = "~2"}], b = "*"}
[[package]]
name = "lib"
version = "1.3"
[[package]]
name = "lib"
version = "2.0"
[metadata]
python-versions = "^3.9 || 3.8.*"
"""
NAMES = (
    "tf2.17.1@2024-11-01,keras=3.4.1,cudnn=8.9.7,python=3.10,env.A=b",
    "torch2.4,cudnn=9.5,driver=535",
    "docker:a/b:c,six=1.0",
    "registry:a/b@3,MY_NAME=1",
    "py3.9,cuda=11.8,jax=0.4.30",
)
ODD_CHARACTERS = "\0\n\t\\\"'[]{}=,@#*&!:-.~ é²\N{ARABIC-INDIC DIGIT THREE}\N{LINE SEPARATOR}"
ODD_WORDS = "-1 1e999 nan true [] {} null ../.. ://[ 0 2.99"
ODD = (*ODD_CHARACTERS, "", "9" * 5000, *ODD_WORDS.split())


def name(text):
    rules.summarise(names.parse_stack(text))


def matrix(text):
    matrix_expansion.expand(matrix_file.parse_matrix(text, "m.yaml"))


def pin(text):
    found = pins.loads(text, "pin", Path("/project"))
    assert pins.loads(pins.dumps(found, Path("/project")), "pin", Path("/project")).lock.key("gpu")


def listing(text):
    contents.interpret(reader.parse(text, "listing"), "listing")


def mutated(text, chance):
    pieces = re.findall(r"\w+|\W", text)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(pieces))
        new = chance.choice(chance.choice((ODD, pieces)))
        pieces[at] = chance.choice((new, new, pieces[at] + new, new + pieces[at]))
    return "".join(pieces)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (name, "~\0,a=1"),
        (matrix, f"axes: {{tensorflow: 2.{'9' * 5000}}}"),
        (matrix, f"axes: {{tensorflow: '>=2.{'9' * 5000}'}}"),
        (listing, f"tensorflow>=2.{'9' * 5000}"),
    ],
    ids=["null", "version", "range", "requirement"],
)
def test_what_python_itself_cannot_read_is_refused(parse, text):
    with pytest.raises(BadInput):
        parse(text)


def test_a_backslash_on_the_last_line_continues_nothing():
    assert [entry.name for entry in reader.parse("dependencies:\n- six\\", "l").entries] == ["six"]


@pytest.mark.parametrize("tries", [400, pytest.param(10_000, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    ("parse", "samples"),
    [
        (name, NAMES),
        (matrix, [MATRIX]),
        (pin, [(FORMATS / name).read_text() for name in ("pin-1.lock", "pin-2-conda.lock")]),
        (listing, [text for _, text in SHAPES]),
        (listing, [POETRY]),
    ],
    ids=["name", "matrix", "pin", "listing", "poetry"],
)
def test_no_edit_gives_a_traceback(parse, samples, tries):
    chance = random.Random(0)
    for sample in samples:
        parse(sample)
    for _ in range(tries):
        text = mutated(chance.choice(samples), chance)
        with suppress(BadInput):
            parse(text)
