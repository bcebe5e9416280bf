"""Expansion of the library's option groups into a command's flags.

A command declares one keyword-only parameter for a group, and receives the options that were given:

    def analyze(inputs: Inputs, *, read_options: ReadOptions, out: Out = None) -> None: ...

`Annotated[ReadOptions, Without("channels")]` omits some of the group's options.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_origin, is_typeddict

from typer import Option

from shaftwise.cli.flags import get_flag
from shaftwise.options.spec import OptionSpec, get_option_specs


class Without:
    """The keywords of an option group that a command does not offer."""

    def __init__(self, *keywords: str) -> None:
        self.keywords = keywords


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that typer sees a parameter for each option of its groups."""
    signature = inspect.signature(command)
    parameters = []
    groups: dict[str, Mapping[str, OptionSpec]] = {}
    for name, parameter in signature.parameters.items():
        if specs := _get_group_specs(parameter.annotation):
            groups[name] = specs
            parameters += [_create_parameter(keyword, spec) for keyword, spec in specs.items()]
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        for name, specs in groups.items():
            values = {keyword: arguments.pop(keyword) for keyword in specs}
            arguments[name] = {key: value for key, value in values.items() if value is not None}
        command(**arguments)

    del run_command.__wrapped__
    run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def _get_group_specs(annotation: Any) -> Mapping[str, OptionSpec]:
    """Return the options of a parameter's group, or nothing if the parameter is no group."""
    group, metadata = annotation, None
    if get_origin(annotation) is Annotated:
        group, metadata = annotation.__origin__, annotation.__metadata__[0]
    if not is_typeddict(group):
        return {}
    omitted = metadata.keywords if isinstance(metadata, Without) else ()
    return {key: spec for key, spec in get_option_specs(group).items() if key not in omitted}


def _create_parameter(keyword: str, spec: OptionSpec) -> inspect.Parameter:
    value_type: Any = list[spec.value_type] if spec.repeatable else spec.value_type  # type: ignore[name-defined]
    help_text = f"{spec.help} Repeatable." if spec.repeatable else spec.help
    option = Option(get_flag(keyword), metavar=spec.metavar, help=help_text)
    return inspect.Parameter(
        keyword,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[value_type | None, option],
    )
