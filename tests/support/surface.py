"""What users and their scripts can rely on, as one line for each fact.

A release's lines are kept in tests/formats. Later code must have each of them, and may have more.
Run as a script, this prints the lines of whichever envmatrix is first on the path.
"""

import inspect
import json
import sys
import tempfile
import typing
from importlib import import_module
from importlib.resources import files
from pathlib import Path

import click
import typing_extensions

import envmatrix
from envmatrix import errors, results

FUNCTIONS = ("bisect", "pin", "run", "sync")


def commands():
    return list(_command("envmatrix", import_module("envmatrix.cli").envmatrix, parent=None))


def _command(name, command, parent):
    yield name
    context = click.Context(command, parent, **command.context_settings)
    if command.add_help_option:
        yield from (f"{name} {flag}" for flag in context.help_option_names)
    parameters = command.params
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    for number, argument in enumerate(arguments, start=1):
        yield from _parameter(f"{name} argument {number}", argument)
    for option in parameters:
        if isinstance(option, click.Option):
            for flag in (*option.opts, *option.secondary_opts):
                yield from _parameter(f"{name} {flag}", option)
            if len(option.opts) > 1:
                yield f"{name} {' is '.join(sorted(option.opts))}"
    required = [each for each in parameters if each.required]
    yield f"{name} requires {len(required)}"
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield from _command(f"{name} {word}", command.get_command(context, word), context)


def _parameter(name, parameter):
    about = parameter.to_info_dict()
    kind = about["type"]
    if about.get("is_flag"):
        yield f"{name} takes no value"
        return
    count = "any number of" if about["multiple"] or about["nargs"] == -1 else about["nargs"]
    yield f"{name} takes {count} value(s)"
    yield f"{name} defaults to {about['default'] if about['default'] != () else None}"
    if about["envvar"]:
        yield f"{name} reads {about['envvar']}"
    for choice in kind.get("choices", ()):
        yield f"{name} may be {choice}"
    if kind.get("case_sensitive") is False:
        yield f"{name} ignores case"
    if "min" in kind:
        yield f"{name} is from {kind['min']} to {kind['max']}"


def schemas():
    lines = []
    for name in ("matrix", "pin", "result"):
        schema = json.loads((files("envmatrix.schemas") / f"{name}.json").read_text("utf-8"))
        if name == "result":  # its types' names are public, as those in `envmatrix.results`
            for title, definition in schema["$defs"].items():
                lines += _schema(title, definition, root=None)
        else:
            lines += _schema(name, schema, root=schema)
    return lines


def _schema(place, schema, root):
    """Without a `root` to look it up in, a reference is given by its name."""
    if reference := schema.get("$ref"):
        if root is None:
            yield f"{place}: {reference.rpartition('/')[2]}"
            return
        schema = root
        for key in reference.split("/")[1:]:
            schema = schema[key]
    for alternative in schema.get("anyOf", ()):
        yield from _schema(place, alternative, root)
    if "const" in schema or "enum" in schema:
        for value in schema.get("enum") or [schema["const"]]:
            yield f"{place}: {json.dumps(value)}"
    elif kinds := schema.get("type"):
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            yield f"{place}: {kind}"
    for key, value in schema.get("properties", {}).items():
        yield f"{place}.{key} is {'required' if key in schema.get('required', ()) else 'optional'}"
        yield from _schema(f"{place}.{key}", value, root)
    for index, item in enumerate(schema.get("prefixItems", ())):
        yield from _schema(f"{place}[{index}]", item, root)
    for key, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(key), dict):
            yield from _schema(place + suffix, schema[key], root)


def routes(description):
    """From the server's /openapi.json. The names of its types are private, and left out."""
    lines = []
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            name = f"{method.upper()} {path}"
            lines.append(name)
            for parameter in operation.get("parameters", ()):
                place = f"{name} {parameter['in']} {parameter['name']}"
                lines.append(f"{place} is {'required' if parameter['required'] else 'optional'}")
                lines += _schema(place, parameter["schema"], description)
                if "default" in parameter["schema"]:
                    lines.append(f"{place} defaults to {parameter['schema']['default']!r}")
            bodies = {"body": operation.get("requestBody", {}), **operation["responses"]}
            bodies.pop("422", None)  # FastAPI's own
            for label, body in bodies.items():
                if content := body.get("content", {}).get("application/json"):
                    lines += _schema(f"{name} {label}", content["schema"], description)
    return lines


def pages(router):
    """The routes for browsers, which the description leaves out."""
    for route in router.routes:
        for method in route.methods:
            yield f"{method} {route.path}"
            for parameter in route.dependant.query_params:
                yield f"{method} {route.path} query {parameter.alias}"


def server():
    database = import_module("envmatrix.server.database")
    app = import_module("envmatrix.server.app")
    with tempfile.TemporaryDirectory() as folder:
        application = app.application(database.Database(None, Path(folder)), is_open=True)
        description = application.openapi()
    return [*routes(description), *pages(import_module("envmatrix.server.pages").router)]


def python_api():
    lines = [f"envmatrix.{name}" for name in envmatrix.__all__ if getattr(envmatrix, name)]
    for name in FUNCTIONS:
        lines += _function(name, getattr(envmatrix, name))
    for name, value in _public(errors):
        if inspect.isclass(value):
            lines += [f"errors.{name} is a {base.__name__}" for base in value.__mro__[:-2]]
            lines.append(f"errors.{name} exits with {value.exit_code}")
            lines += _signature(f"errors.{name}", value)
        elif inspect.isfunction(value):
            lines.append(f"errors.{name}")
            lines += _signature(f"errors.{name}", value)
        else:
            lines.append(f"errors.{name} = {value}")
    for name, value in _public(results):
        lines.append(f"results.{name}")
        lines += [f"results.{name} always has {key}" for key in value.__required_keys__]
        lines += [f"results.{name} has {key}" for key in value.__annotations__]
    return lines


def _public(module):
    """A module's constants, and the classes and functions that come from envmatrix."""
    for name, value in vars(module).items():
        is_ours = getattr(value, "__module__", "").startswith("envmatrix")
        if not name.startswith("_") and (is_ours or isinstance(value, int)):
            yield name, value


def _signature(name, function):
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name}() takes any number of arguments"
        elif parameter.kind is not parameter.VAR_KEYWORD:
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                yield f"{name}() takes the keyword {parameter.name}"
            if parameter.kind is not parameter.KEYWORD_ONLY:
                yield f"{name}() takes {parameter.name} as argument {index + 1}"
            if parameter.default is not parameter.empty:
                yield f"{name}() has {parameter.name}={parameter.default!r}"


def _function(name, function):
    yield from _signature(name, function)
    hints = typing.get_type_hints(function)
    yield f"{name}() returns {hints['return'].__name__}"
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = typing_extensions.get_args(hints[parameter.name])
            yield from (f"{name}() takes the keyword {key}" for key in options.__annotations__)


PARTS = {"commands": commands, "schemas": schemas, "server": server, "python": python_api}

if __name__ == "__main__":
    json.dump({name: sorted(set(part())) for name, part in PARTS.items()}, sys.stdout, indent=0)
    print()
