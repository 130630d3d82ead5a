from pathlib import Path

import pytest
import yaml
from novelty_perception.srv import Learn
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.parameter import parameter_value_to_python
from support.ros_harness import PATIENCE, RunningNode, new_namespace
from support.search_server import SearchServer

from novelty_perception.errors import ErrorCode
from novelty_perception.settings import SPECS


@pytest.fixture(scope='module')
def node(tmp_path_factory):
    # Simulated time with no /clock: the node's timers must run all the same.
    with RunningNode(tmp_path_factory.mktemp('parameters'), {'max_rat': 3.0, 'use_sim_time': True}) as running:
        yield running


def value_of(node, key):
    return parameter_value_to_python(node.call(GetParameters, 'get_parameters', names=[key]).values[0])


def test_every_setting_is_a_described_parameter(node):
    descriptors = node.call(DescribeParameters, 'describe_parameters', names=list(SPECS)).descriptors
    for spec, descriptor in zip(SPECS.values(), descriptors, strict=True):
        ranges = [(each.from_value, each.to_value)
                  for each in [*descriptor.integer_range, *descriptor.floating_point_range]]
        assert (descriptor.description, descriptor.read_only) == (spec.description, spec.read_only)
        assert ranges == ([spec.bounds] if spec.bounds else [])


def test_a_misspelt_key_names_the_right_one(node):
    node.diagnosis('node', 'is active')
    assert "no setting 'max_rat'; the nearest is max_rate" in node.log


@pytest.mark.parametrize(('key', 'value'), [
    ('threads', 0), ('threads', 'two'), ('max_rate', -1), ('max_rate', 'fast'), ('max_rate', float('nan')),
    ('store', '/elsewhere'), ('web.sources', ['altavista']), ('web.commons_url', 'commons')])
def test_a_bad_value_is_refused_and_changes_nothing(node, key, value):
    before = value_of(node, key)
    result = node.set(key, value)
    assert not result.successful and result.reason
    assert value_of(node, key) == before


def test_a_change_takes_effect(node, tmp_path):
    assert node.call(Learn, 'learn', name='cat').error_code == ErrorCode.WEB_DISABLED
    with SearchServer(tmp_path) as web:
        for key, value in (web.settings | {'threads': 1, 'web.sources': ['openverse'], 'web.enabled': True}).items():
            assert node.set(key, value).successful
        assert node.call(Learn, 'learn', name='cat').error_code == ErrorCode.TOO_FEW_IMAGES
        assert {web.url + request.path for request in web.requests} == {web.settings['web.openverse_url']}


def test_a_bad_value_at_the_start_is_one_sentence(tmp_path):
    with RunningNode(tmp_path, {'threads': 0}) as node:
        assert node.process.wait(PATIENCE) == 2
        assert node.log.splitlines()[-1] == 'The setting threads must be from 1 to 64, not 0.'
        assert 'Traceback' not in node.log


@pytest.mark.parametrize('content', [None, 'threads: 1', '/**:\n\tros__parameters: {}'])
def test_a_parameter_file_that_ros_cannot_read_is_one_sentence(tmp_path, content):
    file = tmp_path / 'robot.yaml'
    if content:
        file.write_text(content)
    with RunningNode(tmp_path, command=['novelty_node', '--ros-args', '--params-file', str(file)]) as node:
        assert node.process.wait(PATIENCE) == 2
        assert str(file) in node.log.splitlines()[-1] and 'Traceback' not in node.log


def test_the_node_page_names_every_topic_and_service(node):
    node.diagnosis('node', 'is active')
    page, prefix = (Path(__file__).parents[2] / 'docs/node.md').read_text(), f'{node.namespace}/'
    graph = node.probe
    listings = (graph.get_publisher_names_and_types_by_node, graph.get_subscriber_names_and_types_by_node,
                graph.get_service_names_and_types_by_node)
    names = {name.removeprefix(prefix).replace('novelty/', '~/').partition('/_action')[0]
             for listing in listings for name, types in listing('novelty', node.namespace)
             if types[0].startswith(('novelty', 'sensor', 'vision', 'visualization', 'diagnostic'))}
    assert {'~/where_is', '~/markers', 'depth_info'} < names
    documented = {name for name in names if not name.startswith('camera/')}  # the others lie beside the remapped image
    assert [name for name in documented if f'`{name.partition("/compressed")[0]}`' not in page] == []


def test_the_log_names_each_parameter_file_that_is_for_other_nodes(tmp_path):
    namespace = new_namespace()
    used = ['/**', '/**/novelty', '/*/novelty', f'{namespace}/novelty', f'{namespace[1:]}/*', (namespace, 'novelty')]
    unused = ['amcl', 'novelty', '/*', '/**/novelty_node', ('rear', 'novelty')]
    command = ['novelty_node', '--ros-args', '-r', f'__ns:={namespace}', '-p', 'autostart:=false']
    for number, section in enumerate([*used, *unused]):
        content = {'ros__parameters': {f'from_{number}_': 1}}
        for key in [section] if isinstance(section, str) else reversed(section):
            content = {key: content}
        (tmp_path / f'{number}.yaml').write_text(yaml.safe_dump(content))
        command += ['--params-file', str(tmp_path / f'{number}.yaml')]
    with RunningNode(tmp_path, command=command, namespace=namespace) as node:
        node.state()
        numbers = range(len(used) + len(unused))
        read_by_ros = [f'from_{number}_' in node.log for number in numbers]  # as an unknown setting
        warned_of = [f'/{number}.yaml has no section for {namespace}/novelty' in node.log for number in numbers]
    assert warned_of == [not read for read in read_by_ros] == [False] * len(used) + [True] * len(unused)
