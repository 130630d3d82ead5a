"""The action ~/learn_category, bursts of requests, and the client."""

from unittest.mock import Mock

import cv2
import pytest
from action_msgs.msg import GoalStatus
from lifecycle_msgs.msg import Transition
from novelty_perception.action import LearnCategory, WhereIs
from novelty_perception.srv import Learn, ListCategories
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile
from support.ros_harness import PATIENCE, RunningNode, frame_of
from support.search_server import SearchServer

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.progress import Progress
from novelty_perception.ros.client import NoveltyClient
from novelty_perception.ros.servers.learn import learn
from novelty_perception.ros.servers.learn_queue import MAX_LEARN_JOBS
from novelty_perception.ros.servers.where_is import MAX_SEARCHES

DEEP = QoSProfile(depth=1000)  # or the caller's own DDS queue would drop replies


@pytest.fixture(scope='module')
def node(tmp_path_factory, photos):
    """A node that knows the cat, and whose downloads for the name `dog` never end."""
    folder = tmp_path_factory.mktemp('requests')
    (folder / 'web/dog').mkdir(parents=True)
    for number in range(12):
        cv2.imwrite(str(folder / f'web/dog/{number}.jpg'), photos['cat'])
    with SearchServer(folder / 'web', delay=600) as web, RunningNode(folder, web.settings) as running:
        running.client.learn('cat', [photos['cat']])
        yield running


@pytest.fixture(scope='module')
def actions(node):
    clients = {kind: ActionClient(node.probe, kind, f'novelty/{name}', goal_service_qos_profile=DEEP,
                                  result_service_qos_profile=DEEP, cancel_service_qos_profile=DEEP)
               for kind, name in ((WhereIs, 'where_is'), (LearnCategory, 'learn_category'))}
    node.wait_for(lambda: all(client.server_is_ready() for client in clients.values()))
    return clients


def results(node, futures):
    node.wait_for(lambda: all(future.done() for future in futures))
    return [future.result() for future in futures]


def status(node):
    return {entry.key: entry.value for entry in node.diagnosis('node', 'active').values}


@pytest.mark.parametrize('count', [16, 160])
@pytest.mark.parametrize(('kind', 'goal', 'limit'), [
    (WhereIs, WhereIs.Goal(name='cat', timeout=1000.0), MAX_SEARCHES),
    (LearnCategory, LearnCategory.Goal(name='dog'), MAX_LEARN_JOBS)], ids=['where_is', 'learn_category'])
def test_every_goal_of_a_burst_is_answered(node, actions, kind, goal, limit, count):
    handles = results(node, [actions[kind].send_goal_async(goal) for _ in range(count)])
    outcomes = [handle.get_result_async() for handle in handles]
    node.wait_for(lambda: sum(outcome.done() for outcome in outcomes) >= count - limit)
    results(node, [handle.cancel_goal_async() for handle in handles])
    assert sorted((outcome.result.error_code, outcome.status) for outcome in results(node, outcomes)) == (
        [(ErrorCode.CANCELLED, GoalStatus.STATUS_CANCELED)] * limit
        + [(ErrorCode.BUSY, GoalStatus.STATUS_ABORTED)] * (count - limit))


@pytest.mark.parametrize('count', [16, 160])
def test_every_call_of_a_burst_is_answered(node, count):
    client = node.probe.create_client(ListCategories, 'novelty/list', qos_profile=DEEP)
    node.wait_for(client.service_is_ready)
    replies = results(node, [client.call_async(ListCategories.Request()) for _ in range(count)])
    codes = [reply.error_code for reply in replies]
    assert set(codes) <= {ErrorCode.NONE, ErrorCode.BUSY} and codes.count(ErrorCode.NONE) >= 16


def test_a_waiting_goal_is_cancelled_at_once_and_a_running_one_stores_nothing(node, actions, photos):
    def start(stage, **fields):
        stages = []
        handle = node.wait_for(actions[LearnCategory].send_goal_async(
            LearnCategory.Goal(**fields), lambda message: stages.append(message.feedback.stage)).result)
        node.wait_for(lambda: stage in stages)
        return handle

    running = start('downloading', name='dog')
    waiting = start('waiting', name='cup', images=[frame_of(photos['coffee'])])
    for handle in (waiting, running):
        assert status(node)['learning'].startswith('dog')
        handle.cancel_goal_async()
        assert node.wait_for(handle.get_result_async().result).result.error_code == ErrorCode.CANCELLED
    assert [category.name for category in node.client.categories()] == ['cat']

    outcome = start('downloading', name='dog').get_result_async()
    assert node.change_state(Transition(label='deactivate')) and node.change_state(Transition(label='activate'))
    outcome = node.wait_for(outcome.result)
    assert (outcome.result.error_code, outcome.status) == (ErrorCode.CANCELLED, GoalStatus.STATUS_ABORTED)


def test_the_client_reports_progress_and_failures(node, photos):
    stages = []
    learned = node.client.learn('cup', [photos['coffee']], parent='dish', on_stage=lambda *step: stages.append(step[0]))
    assert (learned.name, learned.parent) == ('cup', 'dish') and 'describing' in stages
    with pytest.raises(NoveltyError) as refusal:
        node.client.learn('cup', [photos['coffee']])
    assert refusal.value.code == ErrorCode.CATEGORY_EXISTS
    node.client.forget('cup')


def test_ctrl_c_in_the_client_cancels_the_learning(node):
    def interrupt(stage, *_):
        if stage == 'downloading':
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        node.client.learn('dog', on_stage=interrupt)
    node.wait_for(lambda: status(node) == {'learning': '', 'unanswered requests': '0'})


def test_closing_a_client_leaves_a_given_node_as_it_was(node):
    before = list(node.probe.clients), list(node.probe.waitables)
    with NoveltyClient(node.probe, timeout=PATIENCE) as client:
        assert not client.where_is('cat', 0).instances
    client.close()
    assert (list(node.probe.clients), list(node.probe.waitables)) == before


def test_closing_a_client_ends_its_own_node(node):
    def client_nodes():
        return {name for name in node.probe.get_node_names() if name.startswith('novelty_client_')}

    others = client_nodes()
    with NoveltyClient(server=f'{node.namespace}/novelty', timeout=PATIENCE) as client:
        assert client.categories()
        own = node.wait_for(lambda: client_nodes() - others)
    node.wait_for(lambda: not own & client_nodes())


@pytest.mark.parametrize('request_type', [Learn.Request, LearnCategory.Goal])
@pytest.mark.parametrize('force', [False, True])
def test_force_reaches_the_library(request_type, force):
    perception = Mock(learn=Mock(side_effect=NoveltyError(ErrorCode.TOO_FEW_IMAGES, 'Refused.')))
    with pytest.raises(NoveltyError, match='Refused'):
        learn(Mock(run=lambda _, work, progress: work(progress)), Mock(perception=perception),
              request_type(force=force), Progress())
    assert perception.learn.call_args.kwargs['force'] is force


def test_the_action_has_the_fields_of_the_service():
    assert LearnCategory.Goal.get_fields_and_field_types() == Learn.Request.get_fields_and_field_types()
    assert LearnCategory.Result.get_fields_and_field_types() == Learn.Response.get_fields_and_field_types()
