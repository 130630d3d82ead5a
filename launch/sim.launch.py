"""Starts Gazebo Harmonic with the room and the robot, the bridge, and the node. It needs ros-jazzy-ros-gz."""

import os

import yaml
from ament_index_python import get_package_share_path
from launch import LaunchDescription
from launch.actions import AppendEnvironmentVariable, DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch.conditions import IfCondition, UnlessCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

_PROFILES = 'FASTRTPS_DEFAULT_PROFILES_FILE'


def _include(package: str, file: str, condition: IfCondition | None = None, **arguments: object):
    source = PythonLaunchDescriptionSource(str(get_package_share_path(package) / 'launch' / file))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items(), condition=condition)


def generate_launch_description() -> LaunchDescription:
    share = get_package_share_path('novelty_perception')
    sim, gui, world = share / 'sim', LaunchConfiguration('gui'), LaunchConfiguration('world')
    frames = yaml.safe_load((sim / 'config' / 'frames.yaml').read_text())
    # The group keeps these arguments, and those of the included files, from files that are included later.
    return LaunchDescription([AppendEnvironmentVariable('GZ_SIM_RESOURCE_PATH', str(sim / 'models')), GroupAction([
        DeclareLaunchArgument('gui', default_value='true', description="Whether to open Gazebo's window."),
        DeclareLaunchArgument('rviz', default_value='false', description='Whether to open RViz.'),
        DeclareLaunchArgument('world', default_value=str(sim / 'worlds' / 'room.sdf'), description='SDF world.'),
        *(_include('ros_gz_sim', 'gz_sim.launch.py', condition, gz_args=[options, ' "', world, '"'],
                   on_exit_shutdown='true')
          for condition, options in ((IfCondition(gui), '-r'), (UnlessCondition(gui), '-r -s --headless-rendering'))),
        Node(package='ros_gz_bridge', executable='parameter_bridge',
             parameters=[{'config_file': str(sim / 'config' / 'bridge.yaml')}],
             additional_env={_PROFILES: os.environ.get(_PROFILES, str(share / 'config' / 'large_frames.xml'))}),
        *(Node(package='tf2_ros', executable='static_transform_publisher',
               arguments=[word for key, value in frame.items() for word in (f'--{key}', str(value))])
          for frame in frames),
        _include('novelty_perception', 'novelty.launch.py', image='/camera/image', depth='/camera/depth',
                 use_sim_time='true'),
        Node(package='rviz2', executable='rviz2', arguments=['-d', str(share / 'config' / 'novelty.rviz')],
             parameters=[{'use_sim_time': True}], condition=IfCondition(LaunchConfiguration('rviz'))),
    ])])
