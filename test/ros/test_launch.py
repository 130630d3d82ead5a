import copy
import os
import signal
import sys
from unittest.mock import patch

import pytest
from ament_index_python import get_package_share_path
from rcl_interfaces.srv import GetParameters
from support.ros_harness import PATIENCE, RunningNode, frame_of, known_names, new_namespace

launch_ros = pytest.importorskip('launch_ros', reason='launch_ros comes only with a full ROS installation')
launch = pytest.importorskip('launch')

# What `ros2 launch` does, without needing the ros2 command.
LAUNCH = """
import sys
from ament_index_python import get_package_share_path
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import AnyLaunchDescriptionSource

source = AnyLaunchDescriptionSource(str(get_package_share_path('novelty_perception') / 'launch' / sys.argv[1]))
arguments = [argument.split(':=') for argument in sys.argv[2:]]
service = LaunchService(noninteractive=True)
service.include_launch_description(LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments)]))
sys.exit(service.run())
"""


@pytest.fixture(params=['novelty.launch.py', 'novelty.launch.xml'])
def file(request):
    return request.param


def included(file):
    path = get_package_share_path('novelty_perception') / 'launch' / file
    return launch.actions.IncludeLaunchDescription(str(path))


def arguments_after(file, arguments):
    """What a file that is included after `file` would be given. No node is started."""
    def visit(entity):
        for child in entity.visit(context) or ():
            visit(child)

    context = launch.LaunchContext()
    context.launch_configurations.update(copy.deepcopy(arguments))
    with patch.object(launch_ros.actions.Node, 'execute', return_value=None) as start, patch.dict(os.environ):
        visit(included(file))
    assert start.called
    return dict(context.launch_configurations)


def launched(folder, file, settings=None, **arguments):
    namespace = new_namespace()
    command = [sys.executable, '-P', '-c', LAUNCH, file, f'namespace:={namespace}',
               *(f'{name}:={value}' for name, value in arguments.items())]
    return RunningNode(folder, settings, command=command, namespace=namespace, image=arguments.get('image', 'image'),
                       stop_signal=signal.SIGINT)


def test_every_argument_reaches_the_node(tmp_path, file, photos, motorcycle_store):
    with launched(tmp_path, file, {'store': motorcycle_store}, params_file=tmp_path / 'parameters.yaml',
                  image='front/colour', proposals='yolo/boxes', use_sim_time='true') as node:
        assert known_names(node.show(frame_of(photos['motorcycle']))) == {'motorcycle'}
        assert node.call(GetParameters, 'get_parameters', names=['use_sim_time']).values[0].bool_value
        assert node.probe.count_subscribers(f'{node.namespace}/yolo/boxes') == 1
    assert 'process has finished cleanly' in node.log


def test_the_defaults_start_a_node(tmp_path, file, photos):
    with launched(tmp_path, file) as node:
        node.show(frame_of(photos['cat']))
        assert not node.call(GetParameters, 'get_parameters', names=['use_sim_time']).values[0].bool_value
        assert 'There is no setting' not in node.log


@pytest.mark.parametrize(('arguments', 'expected'), [({}, True), ({'use_sim_time': 'false'}, False)])
def test_the_files_use_sim_time_holds_unless_the_argument_is_given(tmp_path, file, arguments, expected):
    folder = tmp_path / 'my robot'
    with launched(folder, file, {'use_sim_time': True}, params_file=folder / 'parameters.yaml', **arguments) as node:
        assert node.call(GetParameters, 'get_parameters', names=['use_sim_time']).values[0].bool_value == expected


def test_a_mistyped_parameter_file_starts_no_node(tmp_path, file):
    with launched(tmp_path, file, params_file=tmp_path / 'robto.yaml') as node:
        node.process.wait(PATIENCE)
        assert 'ROS cannot start the node' in node.log and 'robto.yaml' in node.log


def test_another_nodes_parameter_file_is_reported(tmp_path, file):
    (tmp_path / 'nav2.yaml').write_text('amcl: {ros__parameters: {max_particles: 2000}}')
    with launched(tmp_path, file, params_file=tmp_path / 'nav2.yaml') as node:
        node.wait_for(lambda: f'nav2.yaml has no section for {node.namespace}/novelty' in node.log)


@pytest.mark.parametrize('parents', [{}, {'params_file': 'nav2.yaml', 'use_sim_time': 'true', 'namespace': 'robot',
                                          'global_params': [('speed', 1)]}])
def test_the_parents_arguments_are_as_they_were_afterwards(file, parents):
    assert arguments_after(file, parents) == parents


def test_show_args_lists_the_arguments(file):
    assert {'image', 'params_file', 'use_sim_time'} < {
        argument.name for argument in launch.LaunchDescription([included(file)]).get_launch_arguments()}


def test_the_simulation_keeps_its_arguments_and_gazebos_to_itself(tmp_path, monkeypatch):
    (tmp_path / 'share/ros_gz_sim/launch').mkdir(parents=True)
    (tmp_path / 'share/ros_gz_sim/launch/gz_sim.launch.py').write_text(
        'from launch import LaunchDescription as generate_launch_description')
    (tmp_path / 'share/ament_index/resource_index/packages').mkdir(parents=True)
    (tmp_path / 'share/ament_index/resource_index/packages/ros_gz_sim').touch()
    monkeypatch.setenv('AMENT_PREFIX_PATH', str(tmp_path), prepend=':')
    assert arguments_after('sim.launch.py', {}) == {}
