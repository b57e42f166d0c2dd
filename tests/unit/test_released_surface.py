"""The commands, JSON keys and Python API of the first release are all still there."""

from support import surface


def test_the_commands_have_their_flags():
    surface.check_has_all("commands", surface.commands())


def test_the_schemas_have_their_keys():
    surface.check_has_all("schemas", surface.schemas())


def test_the_python_api_has_its_names_and_signatures():
    surface.check_has_all("python", surface.python_api())
