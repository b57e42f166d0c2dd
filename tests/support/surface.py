"""What users and their scripts can rely on, as one line for each fact.

A release's lines are kept in tests/formats. Later code must have each of them, and may have more.
Run as a script, this prints the lines of whichever envmatrix is first on the path.
"""

import inspect
import json
import tempfile
import typing
from importlib.resources import files
from pathlib import Path

import click
import requests
import typing_extensions

import envmatrix.cli
from envmatrix import errors, results
from support import released
from support.paths import FORMATS

FUNCTIONS = ("bisect", "pin", "run", "sync")
COMMANDS = (
    "list",
    "report",
    "hosts",
    "matrix cuda-11",
    "build {stack},lib=1.0",
    "diff {stack},lib=1.0 {stack},lib=3.0,MY_SWITCH=on",
    "import freeze.txt",
    "pin {stack},lib=1.0",
    "export envmatrix.lock --format requirements -o exported.txt",
    "verify --env venv",
    "gc --all --dry-run",
)
REGISTRY_COMMANDS = (
    "registry login {address}",
    "registry push vision/baseline --tag stable",
    "registry push vision --run {bisect}",
    "registry tag vision/baseline@1 next",
    "registry recommend",
    "registry flag vision/baseline@1 --reason slow",
    "registry flag --list",
    "registry list",
    "registry list --runs",
    "registry show vision/baseline",
    "registry pull vision/baseline -o pulled.lock",
    "registry audit",
    "registry clean",
    "registry token list --data served",
    "registry token revoke bob --data served",
)
PAGES = (  # the server's description leaves these out
    "GET /",
    "GET /?q=vision",
    "GET /stacks/vision/baseline@stable",
    "GET /diff?before=vision/baseline@1&after=vision/baseline@stable",
    "GET /runs?hardware=none&driver=535",
    "GET /runs/{run}",
    "GET /flags",
    "GET /grid?skip=1",
    "GET /grid?skip=-1",
    "GET /login",
    "POST /login",
    "POST /logout",
)


def commands():
    return list(_command("envmatrix", envmatrix.cli.envmatrix, parent=None))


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
                yield from _typed_option(name, flag, option.name)
            if len(option.opts) > 1:
                yield f"{name} {' is '.join(sorted(option.opts))}"
    required = [each for each in parameters if each.required]
    yield f"{name} requires {len(required)}"
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            yield from _command(f"{name} {word}", command.get_command(context, word), context)


def _typed_option(command, flag, field):
    """The first release has no typed options: click holds its ranges and variables."""
    if not (Path(envmatrix.__file__).parent / "options.py").exists():
        return
    from envmatrix.keywords import Between, Variable
    from support.options import annotations

    for annotation in annotations(command.removeprefix("envmatrix "), field):
        if isinstance(annotation, Between):
            yield f"{command} {flag} is from {annotation.least} to {annotation.most}"
        elif isinstance(annotation, Variable):
            yield f"{command} {flag} reads {annotation.name}"


def _parameter(name, parameter):
    about = parameter.to_info_dict()
    kind = about["type"]
    if about.get("is_flag"):
        yield f"{name} takes no value"
        return
    count = "any number of" if about["multiple"] or about["nargs"] == -1 else about["nargs"]
    yield f"{name} takes {count} value(s)"
    if getattr(parameter, "_flag_needs_value", False):
        yield f"{name} may have no value"
    if about["default"] not in (None, ()):
        yield f"{name} defaults to {about['default']}"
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
    if "then" in schema:  # what holds for format 1 alone
        yield from _schema(place, schema["then"], root)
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


def _routes(description):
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


def server(cli):
    """The routes of a running server, and the JSON of the commands that use it."""
    released.unpack("finished-run-1", cli.folder)
    bisect = released.run_folders(cli)[0].name
    token = cli("registry", "token", "create", "ada", "--role", "admin", "--data", "served").stdout
    cli("registry", "token", "create", "bob", "--role", "reader", "--data", "served")
    with released.serving(cli) as address, requests.Session() as session:
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {token.strip()}"
        cli.environ |= {"ENVMATRIX_REGISTRY": address, "ENVMATRIX_TOKEN": token.strip()}
        cli("pin", "--last-good")
        lines = list(_keys(cli, REGISTRY_COMMANDS, bisect=bisect, address=address))
        lines += _routes(session.get(f"{address}/openapi.json").json())
        run = session.get(f"{address}/api/v1/runs").json()["runs"][0]["id"]
        for page in PAGES:
            method, path = page.format(run=run).split()
            answer = session.request(method, address + path, allow_redirects=False)
            lines.append(f"{page} answers {answer.status_code}")
    return lines


def documents(cli):
    """The JSON of the commands that have no schema."""
    released.unpack("finished-run-1", cli.folder)
    cli.write("freeze.txt", "tensorflow==2.9.3\nlib==1.0\n")
    return list(_keys(cli, COMMANDS, stack=released.STACK))


def _keys(cli, commands, **values):
    for command in commands:
        process = cli.start(*command.format(**values).split(), "--json")
        out, err = process.communicate("")
        assert out, f"{command}: {err}"
        yield f"`{command}` exits with {process.returncode}"
        for key in released.key_paths(json.loads(out)):
            yield f"`{command}` has {key}"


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


def everything():
    parts = {"commands": commands(), "schemas": schemas(), "python": python_api()}
    for part in (documents, server):
        with tempfile.TemporaryDirectory() as folder:
            cli = released.offline(Path(folder).resolve())
            cli.environ["PYTHONPATH"] = str(Path(envmatrix.__file__).parents[1])
            parts[part.__name__] = part(cli)
    return {name: sorted(set(lines)) for name, lines in parts.items()}


def check_has_all(part, today):
    lines = json.loads((FORMATS / "surface-1.json").read_text())[part]
    gone = sorted(set(lines) - set(today))
    assert not gone, "released, and no longer true:\n" + "\n".join(gone)


if __name__ == "__main__":
    print(json.dumps(everything(), indent=0))
