"""Starts the node."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

INPUTS = ('image', 'depth', 'camera_info', 'depth_info', 'proposals')


def _node(context: LaunchContext) -> list[Node]:
    sim_time = LaunchConfiguration('use_sim_time')
    # A plain Node, because the node activates itself on every release of launch_ros.
    return [Node(
        package='novelty_perception',
        executable='novelty_node',
        name='novelty',
        namespace=LaunchConfiguration('namespace'),
        # As one of `parameters`, a mistyped path would be a warning, and the node would run on its defaults.
        ros_arguments=['--params-file', LaunchConfiguration('params_file')],
        # Not SetParameter, which appends to the parent's list of parameters even from inside a group.
        parameters=[] if sim_time.perform(context) == 'auto' else [{'use_sim_time': sim_time}],
        remappings=[(topic, LaunchConfiguration(topic)) for topic in INPUTS],
        output='screen',
    )]


def generate_launch_description() -> LaunchDescription:
    default_parameters = PathJoinSubstitution([FindPackageShare('novelty_perception'), 'config', 'novelty.yaml'])
    # Outside a group, these defaults would become the arguments of every file included later, such as Nav2's.
    return LaunchDescription([GroupAction([
        DeclareLaunchArgument('namespace', default_value='', description='Namespace of the node.'),
        DeclareLaunchArgument('image', default_value='image', description='Camera topic, raw or compressed.'),
        DeclareLaunchArgument('depth', default_value='depth', description='Depth topic, for positions on the map.'),
        DeclareLaunchArgument('camera_info', default_value='camera_info', description="The camera's calibration."),
        DeclareLaunchArgument('depth_info', default_value='depth_info', description='Calibration of unaligned depth.'),
        DeclareLaunchArgument('proposals', default_value='proposals', description='Boxes from another detector.'),
        DeclareLaunchArgument('params_file', default_value=default_parameters, description='YAML parameter file.'),
        DeclareLaunchArgument('use_sim_time', default_value='auto', description='true, false, or as in params_file.'),
        OpaqueFunction(function=_node),
    ])])
