"""The settings as ROS parameters."""

import re
import sys
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import yaml
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from novelty_perception.errors import NoveltyError
from novelty_perception.settings import SPECS, Settings, Spec, Value, spec_for


class Parameters:
    """Declares one parameter per setting, and keeps `settings` equal to them.

    `apply` is called with each change before it is accepted, and refuses it by raising NoveltyError.
    """

    def __init__(self, node: Node, apply: Callable[[Settings], None]) -> None:
        self._apply = apply
        # rclpy has no public view of the overrides. Checking them first gives our messages, not its tracebacks.
        given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
        self.settings = Settings().updated({key: _as_meant(SPECS[key], value) for key, value in given.items()
                                            if key in SPECS})
        for spec in SPECS.values():
            node.declare_parameter(
                spec.key, _ros_value(self.settings.get(spec.key)), _descriptor(spec), ignore_override=True)
        for name in given:
            if not node.has_parameter(name):
                try:
                    spec_for(name)
                except NoveltyError as error:  # only a warning: a file may address several nodes with a wildcard
                    node.get_logger().warning(str(error))
        _warn_of_files_for_other_nodes(node)
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            settings = self.settings.updated({each.name: _as_meant(SPECS[each.name], each.value)
                                              for each in parameters if each.name in SPECS})
            self._apply(settings)
        except NoveltyError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)


def _warn_of_files_for_other_nodes(node: Node) -> None:
    """ROS ignores a parameter file that has no section for this node, and does not say so."""
    name = node.get_fully_qualified_name()
    for path in (Path(value) for option, value in pairwise(sys.argv) if option == '--params-file'):
        try:
            sections = list(_sections(yaml.load(path.read_bytes(), yaml.BaseLoader)))
        except (OSError, yaml.YAMLError):  # ROS has read it with a parser of its own, so the node can run
            continue
        if not any(_matches(section, name) for section in sections):
            node.get_logger().warning(
                f'{path} has no section for {name}, so none of it is used. It is for {", ".join(sections) or "no node"}'
                f'. Add a section /**/{node.get_name()}, or give this node a params_file of its own.')


def _sections(content: object, name: str = '') -> Iterator[str]:
    """The node names under which a parameter file has `ros__parameters`. Namespaces may be nested keys."""
    for key, child in content.items() if isinstance(content, dict) else ():
        yield from [name] if key == 'ros__parameters' else _sections(child, f'{name}/{key.strip("/")}'.rstrip('/'))


def _matches(section: str, node_name: str) -> bool:
    """In a section's name, `*` stands for one level of the node's name and `**` for any number."""
    wildcards = {'*': r'/\w+', '**': r'(/\w+)*'}
    pattern = ''.join(wildcards.get(level, f'/{re.escape(level)}') for level in section.split('/')[1:])
    return bool(re.fullmatch(pattern, node_name))


def _as_meant(spec: Spec, value: object) -> object:
    """ROS reads `map_id: 3` as a number, and an empty list as no value."""
    if spec.default == () and not value:
        return ()
    return str(value) if isinstance(spec.default, str) and type(value) is int else value


def _ros_value(value: Value) -> object:
    return (list(value) or '') if isinstance(value, tuple) else value


def _descriptor(spec: Spec) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=spec.description,
        read_only=spec.read_only,
        additional_constraints=f'One of: {", ".join(spec.choices)}' if spec.choices else '',
        dynamic_typing=isinstance(spec.default, float) or spec.default == ())  # 10 for 10.0; an empty list has no type
    if spec.bounds:
        low, high = spec.bounds
        if isinstance(spec.default, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high), step=1)]
    return descriptor
