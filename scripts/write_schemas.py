"""Write the JSON Schemas in envmatrix/schemas from the types that the code itself uses."""

import functools
import json
import operator
from pathlib import Path

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from envmatrix import results, schemas
from envmatrix.formats import pins
from envmatrix.model.stack import PREFIXES
from envmatrix.stacks import matrix_file

RESULTS = {
    "bisect": results.Bisection,
    "run": results.Run,
    "check": results.Checked,
    "doctor": results.Diagnosis,
    "pin": results.Pinned,
    "reduce": results.Reduced,
    "selftest": results.Selftest,
    "sync": results.Synced,
    "upgrade": results.Upgraded,
}
AXES = {
    **dict.fromkeys(PREFIXES, "A release, such as 2.14 or 2.14.1, or nightly."),
    "cuda": "Left out, it is the one that each release was built against.",
    "cudnn": "Left out, it is the one that each release was built against.",
    "driver": "It cannot be installed, so it selects the hosts that have it.",
    "python": "From 3.7 on.",
}


class Plain(GenerateJsonSchema):
    """This generator gives no title to a field, since it would only repeat the key."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def of_type(kind: object) -> dict:
    return TypeAdapter(kind).json_schema(schema_generator=Plain)


def matrix() -> dict:
    def table(keys: dict, kinds: object = "object") -> dict:
        return {"type": kinds, "properties": keys, "additionalProperties": False}

    def one_or_more(item: dict, description: str) -> dict:
        kinds = [item, {"type": "array", "items": item}, {"type": "null"}]
        return {"description": description, "anyOf": kinds}

    version = {"type": ["string", "number"]}
    single = {axis: version | {"description": AXES[axis]} for axis in matrix_file.AXES}
    ranges = ' A list, or a range such as ">=2.9,<2.15".'
    own = {
        "packages": one_or_more({"type": "string"}, "Requirements, such as pillow or numpy<2."),
        "env": {
            "description": "Variables.",
            "type": ["object", "null"],
            "additionalProperties": {"type": ["string", "number", "boolean"]},
        },
    }
    axes = {axis: one_or_more(version, AXES[axis] + ranges) for axis in matrix_file.AXES}
    return table(
        {
            "name": {"type": ["string", "number", "null"]},
            "format": {"enum": [int(matrix_file.FORMAT), matrix_file.FORMAT]},
            "axes": table(axes, ["object", "null"])
            | {"description": "Every combination is a stack."},
            "include": one_or_more(
                table(single | own), "Each extends the stacks that it fits, or is a new one."
            ),
            "exclude": one_or_more(table(single), "Each drops the stacks that match all its keys."),
            **own,
        }
    )


def pin() -> dict:
    found = of_type(pins.Layout)
    found["properties"] |= {
        "format": {"enum": list(pins.FORMATS)},
        "end": {"type": "object", "description": "Without it, the file was cut short."},
    }
    speedup = {key: {"type": "number"} for key in ("speedup", "low", "high")}
    results = {"items": {"properties": speedup, "required": list(speedup)}}
    return found | {
        "required": [*found["required"], "end"],
        "if": {"properties": {"format": {"const": 1}}},
        "then": {"properties": {"evidence": {"properties": {"results": results}}}},
    }


def texts() -> dict[str, str]:
    any_result = functools.reduce(operator.or_, RESULTS.values())
    found = {"matrix": matrix(), "pin": pin(), "result": of_type(any_result)}
    return {
        name: json.dumps(
            {"$schema": Plain.schema_dialect} | schema | {"title": f"An envmatrix {name}"}, indent=2
        )
        + "\n"
        for name, schema in found.items()
    }


if __name__ == "__main__":
    for name, text in texts().items():
        Path(schemas.__file__).with_name(f"{name}.json").write_text(text)
