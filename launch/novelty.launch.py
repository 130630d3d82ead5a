"""Starts the node. novelty.launch.xml does the same."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, NotEqualsSubstitution, PathJoinSubstitution
from launch_ros.actions import Node, SetParameter
from launch_ros.substitutions import FindPackageShare

INPUTS = ('image', 'depth', 'camera_info', 'depth_info', 'proposals')


def generate_launch_description() -> LaunchDescription:
    default_parameters = PathJoinSubstitution([FindPackageShare('novelty_perception'), 'config', 'novelty.yaml'])
    sim_time = LaunchConfiguration('use_sim_time')
    return LaunchDescription([
        DeclareLaunchArgument('namespace', default_value='', description='Namespace of the node.'),
        DeclareLaunchArgument('image', default_value='image', description='Camera topic, raw or compressed.'),
        DeclareLaunchArgument('depth', default_value='depth', description='Depth topic, for positions on the map.'),
        DeclareLaunchArgument('camera_info', default_value='camera_info', description="The camera's calibration."),
        DeclareLaunchArgument('depth_info', default_value='depth_info', description='Calibration of unaligned depth.'),
        DeclareLaunchArgument('proposals', default_value='proposals', description='Boxes from another detector.'),
        DeclareLaunchArgument('params_file', default_value=default_parameters, description='YAML parameter file.'),
        DeclareLaunchArgument('use_sim_time', default_value='auto', description='true, false, or as in params_file.'),
        GroupAction([
            SetParameter('use_sim_time', sim_time, condition=IfCondition(NotEqualsSubstitution(sim_time, 'auto'))),
            # A plain Node, because the node activates itself on every release of launch_ros.
            Node(
                package='novelty_perception',
                executable='novelty_node',
                name='novelty',
                namespace=LaunchConfiguration('namespace'),
                # As one of `parameters`, a mistyped path would be a warning, and the node would run on its defaults.
                ros_arguments=['--params-file', LaunchConfiguration('params_file')],
                remappings=[(topic, LaunchConfiguration(topic)) for topic in INPUTS],
                output='screen',
            ),
        ]),
    ])
