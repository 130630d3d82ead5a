"""The settings as ROS parameters."""

from collections.abc import Callable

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
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            settings = self.settings.updated({each.name: each.value for each in parameters if each.name in SPECS})
            self._apply(settings)
        except NoveltyError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)


def _as_meant(spec: Spec, value: object) -> object:
    """ROS reads `map_id: 3` as a number."""
    return str(value) if isinstance(spec.default, str) and type(value) is int else value


def _ros_value(value: Value) -> object:
    return list(value) if isinstance(value, tuple) else value


def _descriptor(spec: Spec) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(
        description=spec.description,
        read_only=spec.read_only,
        additional_constraints=f'One of: {", ".join(spec.choices)}' if spec.choices else '',
        dynamic_typing=isinstance(spec.default, float))  # people type 10 for 10.0
    if spec.bounds:
        low, high = spec.bounds
        if isinstance(spec.default, float):
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high), step=1)]
    return descriptor
