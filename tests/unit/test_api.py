"""The Python API's arguments, and the schemas."""

import json

import jsonschema
import pytest
import tomli
import write_schemas
import yaml
from support.paths import FORMATS
from support.schemas import schema

import envmatrix
from envmatrix.stacks.matrix_file import ready_matrices


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: envmatrix.bisect("tf2.14", "tf2.9"), envmatrix.BadInput, "reversed"),
        (lambda: envmatrix.bisect("tf2.9", "tf2.14", threshold=0.2), envmatrix.BadInput, "0.2"),
        (lambda: envmatrix.run("tf2.9", precision="fp8"), envmatrix.BadInput, "fp8"),
        (lambda: envmatrix.run("tf2.9", rounds=0), envmatrix.BadInput, "rounds"),
        (lambda: envmatrix.run("--help"), envmatrix.BadInput, "cannot name a stack"),
        (lambda: envmatrix.run("tf2.9", command="python fit.py"), envmatrix.BadInput, "list"),
        (lambda: envmatrix.sync(packages=["six"]), TypeError, "packages"),
        (lambda: envmatrix.upgrade(), envmatrix.BadInput, "no envmatrix.lock"),
        (lambda: envmatrix.reduce(), envmatrix.BadInput, "no "),
        (lambda: envmatrix.selftest(budget="soon"), envmatrix.BadInput, "soon"),
        (lambda: envmatrix.sync(), envmatrix.BadInput, "no envmatrix.lock"),
    ],
)
def test_bad_arguments_raise(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_the_schemas_are_current(cli):
    for name, text in write_schemas.texts().items():
        assert json.loads(cli("schema", name).stdout) == json.loads(text), "run write_schemas.py"


def test_the_schemas_accept_real_files_and_refuse_mistakes():
    pin = tomli.loads((FORMATS / "pin-1.lock").read_text())
    pin = json.loads(json.dumps(pin, default=str))
    jsonschema.validate(pin, schema("pin"))
    second = json.loads(json.dumps(tomli.loads((FORMATS / "pin-2.lock").read_text()), default=str))
    jsonschema.validate(second, schema("pin"))
    for path in ready_matrices().values():
        jsonschema.validate(yaml.safe_load(path.read_text()), schema("matrix"))
    for name, wrong in (
        ("pin", pin | {"format": 3}),
        ("pin", second | {"format": 1}),
        ("matrix", {"axes": {"cudann": [8.1]}}),
        ("result", {"format": 1, "verdict": "none"}),
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema(name))
