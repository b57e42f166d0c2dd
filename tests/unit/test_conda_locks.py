"""pixi.lock and conda-lock.yml give the very files of one environment on Linux."""

from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged, with_a_wrong_value

from envmatrix.errors import BadInput
from envmatrix.formats.listings import reader
from envmatrix.formats.listings.contents import interpret
from envmatrix.model.listing import CondaDetails

CHANNEL = "https://channels.example.org/lab"
PYTHON = f"{CHANNEL}/linux-64/python-3.10.9-h1_0.conda"
TORCH = f"{CHANNEL}/linux-64/pytorch-2.6.0-cpu_py310_0.conda"
CUDA_TORCH = f"{CHANNEL}/linux-64/pytorch-2.5.1-cuda126_py310_0.conda"
WINDOWS = f"{CHANNEL}/win-64/python-3.12.1-h2_0.conda"
SIX = "https://files.example.org/six-1.16.0-py3-none-any.whl"
MD5 = "0f" * 16
SHA256 = "1e" * 32
DETAILS = CondaDetails(
    name="python",
    version="3.10.9",
    build="h1_0",
    channel="lab",
    channel_address=CHANNEL,
    subdir="linux-64",
    file_name="python-3.10.9-h1_0.conda",
    sha256=SHA256,
    md5=MD5,
)


def pixi(environments=None, records=(), version=6, **more):
    environments = environments or {"default": {"linux-64": [PYTHON, TORCH, SIX]}}
    known = [
        {"conda": PYTHON, "sha256": SHA256, "md5": MD5},
        {"conda": TORCH, "depends": ["numpy >=1.19,<3"]},
        {"pypi": SIX, "name": "six", "version": "1.16.0", "sha256": SHA256},
    ]

    def item(place):
        return {"pypi" if place == SIX else "conda": place} if isinstance(place, str) else place

    lock = {
        "version": version,
        **more,
        "environments": {
            name: {
                "channels": [{"url": f"{CHANNEL}/"}],
                "packages": {key: [*map(item, places)] for key, places in platforms.items()},
            }
            for name, platforms in environments.items()
        },
        "packages": [*known, *records],
    }
    return yaml.safe_dump(lock, sort_keys=False)


def conda_lock(*packages):
    metadata = {"channels": [{"url": "https://me:s3cr3t@channels.example.org/lab"}]}
    rows = [{"manager": "conda", "platform": "linux-64", **package} for package in packages]
    return yaml.safe_dump({"version": 1, "metadata": metadata, "package": rows}, sort_keys=False)


LOCKED_PYTHON = {
    "name": "python",
    "version": "3.10.9",
    "url": PYTHON,
    "hash": {"md5": MD5, "sha256": SHA256},
}
CONDA_LOCK = conda_lock(
    {"name": "python", "version": "3.12.1", "url": WINDOWS, "platform": "win-64"},
    LOCKED_PYTHON,
    {"name": "pytorch", "version": "2.6.0", "url": TORCH, "dependencies": {"numpy": ">=1.19"}},
    {"name": "six", "version": "1.16.0", "manager": "pip", "url": SIX, "source": None},
)


def listed(text, *groups):
    return [str(entry) for entry in reader.parse(text, "a", groups=groups).entries]


@pytest.mark.parametrize("text", [pixi(), CONDA_LOCK], ids=["pixi", "conda-lock"])
class TestEitherLock:
    def test_it_gives_its_files_and_not_what_they_depend_on(self, text):
        listing = reader.parse(text, "a")
        assert listed(text) == ["python 3.10.9", "pytorch 2.6.0", "six 1.16.0"]
        assert [entry.is_conda for entry in listing.entries] == [True, True, False]
        assert listing.entries[0].conda == DETAILS
        assert listing.channels == ("lab",)
        assert listing.keeps_conda
        assert "s3cr3t" not in repr(listing)

    def test_it_gives_the_framework_and_the_python(self, text):
        summary = interpret(reader.parse(text, "a"), "a").summary
        assert (summary.framework, summary.version, summary.python) == ("torch", "2.6.0", "3.10.9")

    @pytest.mark.parametrize(
        "message", ["My lock\n{}Thanks\n", "See:\n```yaml\n{}```\nOS: Linux\n"]
    )
    def test_it_is_found_in_a_message(self, text, message):
        assert listed(message.format(text)) == listed(text)

    def test_damage_is_named_with_its_line(self, text):
        with pytest.raises(BadInput, match=r"a is damaged: .* \(at line 3\)"):
            listed("\n" + text.replace("\n", "\n\t", 1))

    def test_aliases_that_multiply_are_refused(self, text):
        doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
        with pytest.raises(BadInput, match="aliases stand for too much"):
            listed(f"{text}a0: &a0 [x]\n{doubling}")

    def test_deep_nesting_is_refused(self, text):
        with pytest.raises(BadInput, match=r"damaged: .*nest"):
            listed(text + "more: " + "[" * 100_000)


def test_a_later_version_is_not_guessed_at():
    with pytest.raises(BadInput, match="version 8, and this envmatrix reads up to 7"):
        listed(pixi(version=8))


def test_a_pixi_lock_of_version_5_has_its_addresses_under_another_key():
    record = {"kind": "conda", "name": "pytorch", "url": CUDA_TORCH, "sha256": SHA256}
    text = pixi({"default": {"linux-64": [CUDA_TORCH]}}, [record], version=5)
    assert reader.parse(text, "a").entries[0].conda.sha256 == SHA256


def test_a_pixi_lock_of_version_7_names_its_platforms():
    platforms = [{"name": "laptop", "subdir": "win-64"}, {"name": "node", "subdir": "linux-64"}]
    environments = {"default": {"laptop": [WINDOWS], "node": [PYTHON]}}
    assert listed(pixi(environments, version=7, platforms=platforms)) == ["python 3.10.9"]


def test_another_environment_is_taken_by_its_name(cli):
    environments = {"cuda": {"linux-64": [CUDA_TORCH]}, "default": {"linux-64": [TORCH]}}
    cli.write("pixi.lock", pixi(environments))
    usual = cli.json("import", "pixi.lock")
    assert usual["stack"]["version"] == "2.6.0"
    assert "FILE[cuda]" in usual["notes"][0]
    assert cli.json("import", "pixi.lock[cuda]")["stack"]["version"] == "2.5.1"
    assert "did you mean cuda?" in cli("import", "pixi.lock[cudaa]", code=2).stderr
    assert "more than one" in cli("import", "pixi.lock[cuda,default],python=3.10", code=2).stderr


def test_a_listing_without_groups_takes_no_brackets():
    with pytest.raises(BadInput, match="has no group 'gpu'"):
        listed("six==1.16.0\n", "gpu")


def test_a_lock_for_another_platform_says_so():
    listing = reader.parse(pixi({"default": {"win-64": [WINDOWS]}}), "a")
    assert listing.notes == (
        "It is not locked for linux-64, so the versions are those for win-64.",
    )


@pytest.mark.parametrize(
    ("item", "location"),
    [
        ({"pypi": "./"}, "./"),
        ({"pypi": "git+https://me:s3cr3t@example.org/mine.git#0a"}, "@example.org/mine.git#0a"),
        ({"pypi": "direct+https://example.org/mine.zip"}, "https://example.org/mine.zip"),
        ({"conda": "../mine"}, "../mine"),
        ({"conda_source": "mine[0a1b] @ ../mine"}, "../mine"),
    ],
)
def test_a_package_from_no_index_keeps_its_place(item, location):
    text = pixi({"default": {"linux-64": [item]}}, [{**item, "name": "mine", "version": "1"}])
    (entry,) = reader.parse(text, "a").entries
    assert entry.name == "mine"
    assert entry.location.endswith(location)
    assert "s3cr3t" not in entry.location


@pytest.mark.parametrize(("source", "project"), [("?source=hash-mapping", "labkit"), ("", None)])
def test_a_project_is_believed_only_if_it_was_found_by_the_files_hash(source, project):
    place = f"{CHANNEL}/noarch/py-labkit-1.0-py_0.conda"
    record = {"conda": place, "purls": [f"pkg:pypi/labkit{source}"]}
    (entry,) = reader.parse(pixi({"default": {"linux-64": [place]}}, [record]), "a").entries
    assert entry.project == project


def test_conda_lock_gives_the_categories_that_it_installs():
    text = conda_lock(
        LOCKED_PYTHON,
        {**LOCKED_PYTHON, "category": "docs"},
        {"name": "pytest", "version": "8.0", "category": "dev"},
        {"name": "sphinx", "version": "7.10", "category": "docs"},
    )
    assert listed(text) == ["python 3.10.9", "pytest 8.0"]
    assert listed(text, "docs") == ["python 3.10.9", "pytest 8.0", "sphinx 7.10"]


def test_a_package_without_an_address_is_left_to_the_solver():
    (entry,) = reader.parse(conda_lock({"name": "six", "version": "1.16"}), "a").entries
    assert entry.conda.spec == "six==1.16"


@given(st.data(), st.sampled_from([pixi(), CONDA_LOCK]))
def test_a_damaged_lock_is_read_or_refused(data, text):
    wrong = yaml.safe_dump(data.draw(with_a_wrong_value(yaml.safe_load(text))), sort_keys=False)
    for saved in (wrong, data.draw(damaged(text))):
        with suppress(BadInput):
            assert interpret(reader.parse(saved, "a"), "a").pythons
