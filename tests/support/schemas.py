"""The JSON schemas, as the package ships them."""

import json
from importlib.resources import files


def schema(name):
    return json.loads((files("envmatrix.schemas") / f"{name}.json").read_text())
