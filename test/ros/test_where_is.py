import json
import math
import signal
import subprocess
from contextlib import ExitStack

import cv2
import pytest
from action_msgs.msg import GoalStatus
from lifecycle_msgs.msg import Transition
from novelty_perception.action import WhereIs
from novelty_perception.srv import ClearMemory, ListUnfamiliar, NameObject, Reject
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from support.rgbd_camera import RgbdCamera
from support.ros_harness import PATIENCE, RunningNode, known_names
from support.search_server import SearchServer
from support.stage import Card

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.ros_headers import stamp_nanoseconds
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.ros.servers.where_is import MAX_SEARCHES

HERE, THERE = (1.6, 0.35, 1.0), (1.6, -0.4, 1.0)


class Question:
    """One goal, sent without waiting for its result."""

    def __init__(self, node, name, timeout=PATIENCE, **options):
        self.stages, self._node = [], node
        if not hasattr(node, 'action'):
            node.action = ActionClient(node.probe, WhereIs, 'novelty/where_is',
                                       result_service_qos_profile=QoSProfile(depth=100))
            node.wait_for(node.action.server_is_ready)
            node.spin_for(1)  # Fast DDS drops a reply if the server has not discovered the client within 0.1 s
        self.goal = node.wait_for(node.action.send_goal_async(
            WhereIs.Goal(name=name, timeout=float(timeout), **options),
            lambda heard: self.stages.append(heard.feedback.stage)).result)
        self.outcome = self.goal.get_result_async()

    def result(self, camera=None):
        outcome = camera.until(self.outcome.result) if camera else self._node.wait_for(self.outcome.result)
        self.status = outcome.status
        return outcome.result


def place(instance):
    point = instance.position.point
    return pytest.approx((point.x, point.y, point.z), abs=0.1)


def novelty(node, *words, camera=None):
    command = subprocess.Popen(['novelty', *words, '--node', f'{node.namespace}/novelty'], text=True,
                               stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    node.wait_for(lambda: command.poll() is not None, camera and camera.tick, 0.25)
    return command.returncode, ''.join(command.communicate())


@pytest.fixture
def web_photos(tmp_path, props):
    """Twelve crops of the demo's motorcycle, as a search for it would bring them."""
    folder, photo = tmp_path / 'web' / 'motorcycle', props['motorcycle']
    folder.mkdir(parents=True)
    for number in range(12):
        crop = photo[10 * number:, 20 * (number % 4):photo.shape[1] - 25 * (number % 3)]
        cv2.imwrite(str(folder / f'{number:02}.jpg'), crop[:, ::-1] if number % 2 else crop)
    return folder.parent


def test_seen_then_remembered_across_a_restart(tmp_path, mug_store, props):
    settings = mug_store | {'map_id': 3}
    with RunningNode(tmp_path, settings) as node:
        camera = RgbdCamera(node, [Card(props['mug'], HERE), Card(props['cat'], THERE)])
        camera.pose = (0.1, -0.1, 0.1)
        question = Question(node, 'Coffee mugs')
        result = question.result(camera)
        mug, = result.instances
        assert (question.status, result.error_code, result.learned_from_web) == (GoalStatus.STATUS_SUCCEEDED, 0, False)
        assert result.frames_examined >= 2 and 'looking' in question.stages
        assert (place(mug), mug.position.header.frame_id, mug.seen_now) == (HERE, 'map', True)
        assert Time.from_msg(mug.last_seen).nanoseconds in camera.poses and decode_image_message(mug.picture).size
        goal = mug.goal.pose
        assert mug.has_goal and mug.goal.header.frame_id == 'map'
        assert (goal.position.x, goal.position.y, goal.orientation.z) == pytest.approx((0.1, -0.1, math.sin(0.05)))
        assert mug.bearing == pytest.approx(math.atan2(0.45, 1.5) - 0.1, abs=0.05)
        assert [place(one) for one in Question(node, 'animal').result(camera).instances] == [THERE]

    with RunningNode(tmp_path, settings) as node:
        result = node.client.where_is('mug', PATIENCE)
        assert [(one.id, place(one), one.seen_now, one.has_bearing) for one in result.instances] == [
            (mug.id, HERE, False, False)]
        assert result.frames_examined == 0
        assert node.set('map_id', 'home').successful and not node.client.where_is('mug', 0).instances
        assert node.set('map_id', '3').successful and node.client.where_is('mug', 0).instances
        node.client.clear_memory()
        assert not node.client.where_is('mug', 0).instances


def test_each_way_to_fail_has_its_own_code(tmp_path, mug_store, props):
    # The codes are under test here and the model is not, so the object in view is one that it is sure of.
    def failure(name, timeout, camera=None, **options):
        question = Question(node, name, timeout, **options)
        result = question.result(camera)
        assert question.status == GoalStatus.STATUS_ABORTED and result.message
        return result

    with RunningNode(tmp_path, mug_store) as node:
        assert failure('cat', 0).error_code == ErrorCode.NOT_FOUND
        assert failure('cat', 1.5).error_code == ErrorCode.NO_FRAME
        assert failure('drill', 0).error_code == ErrorCode.NOT_FOUND
        assert failure('xq7', 0).error_code == ErrorCode.WEB_DISABLED
        assert failure('xq7', 0, no_learn=True).error_code == ErrorCode.UNKNOWN_CATEGORY
        assert failure('grey cat', 0).error_code == ErrorCode.MODEL_UNAVAILABLE
        assert failure(' ', 0).error_code == ErrorCode.INVALID_NAME
        assert {failure('cat', timeout).error_code for timeout in (-1, math.nan)} == {ErrorCode.INVALID_ARGUMENT}

        camera = RgbdCamera(node, [Card(props['cat'], HERE)], sends=['image', 'info'])
        node.spin_for(2, camera.tick, 0.25)
        cat, = Question(node, 'cat').result(camera).instances
        assert (cat.has_position, cat.has_goal, cat.has_bearing) == (False, False, True)
        assert cat.bearing == pytest.approx(math.atan2(HERE[1], HERE[0]), abs=0.05)

        camera.sends.add('depth')
        node.diagnosis('position', 'no transform', camera.tick, 0.25)
        unplaced = failure('cat', PATIENCE, camera)
        assert unplaced.error_code == failure('mug', 1, camera).error_code == ErrorCode.NO_TRANSFORM
        assert [(one.has_position, one.has_bearing) for one in unplaced.instances] == [(False, True)]

        camera.sends.add('tf')
        assert [place(one) for one in Question(node, 'cat').result(camera).instances] == [HERE]
        absent = failure('mug', 3, camera)
        assert absent.error_code == ErrorCode.NOT_FOUND and f'{absent.frames_examined} frames' in absent.message
        assert absent.frames_examined > 0 and not absent.instances

        waiting = [Question(node, 'mug') for _ in range(MAX_SEARCHES)]
        assert failure('mug', 1).error_code == ErrorCode.BUSY
        assert node.change_state(Transition(label='deactivate'))
        assert {question.result().error_code for question in waiting} == {ErrorCode.CANCELLED}
        with pytest.raises(NoveltyError) as refusal:
            node.client.where_is('cat')
        assert refusal.value.code == ErrorCode.NOT_ACTIVE


def test_the_timeout_runs_on_the_nodes_clock_which_may_start_late_and_jump_back(tmp_path, mug_store):
    with RunningNode(tmp_path, mug_store | {'use_sim_time': True}) as node:
        assert '/clock' in Question(node, 'mug', 1).result().message
        clock = node.probe.create_publisher(Clock, '/clock', 1)
        node.wait_for(clock.get_subscription_count)
        question = Question(node, 'mug', 2)
        for seconds in (5000, 5001, 5001, 5001, 10, 10.5):
            node.spin_for(0.5, lambda now=seconds: clock.publish(Clock(clock=Time(seconds=now).to_msg())), 0.1)
        assert not question.outcome.done()
        clock.publish(Clock(clock=Time(seconds=11.1).to_msg()))
        assert question.result().error_code == ErrorCode.NO_FRAME


def test_a_new_name_is_learned_once_for_all_who_ask_and_found_in_memory(tmp_path, mug_store, props, web_photos):
    settings = mug_store | {'language': 'off'}  # or else the name alone would answer at once
    with SearchServer(web_photos, delay=1.0) as web, RunningNode(tmp_path, settings | web.settings) as node:
        camera = RgbdCamera(node, [Card(props['motorcycle'], HERE, 0.6)])
        camera.until(lambda: any(one.has_position for one in node.client.unfamiliar()))
        assert not web.requests

        quitter, first, second = (Question(node, name, 0) for name in ('motorcycle', 'Motorcycles', 'motorcycle'))
        node.wait_for(lambda: 'downloading' in quitter.stages)
        quitter.goal.cancel_goal_async()
        assert (quitter.result().error_code, quitter.status) == (ErrorCode.CANCELLED, GoalStatus.STATUS_CANCELED)
        for question in (first, second):
            result = question.result()
            assert (result.learned_from_web, result.frames_examined) == (True, 0), result.message
            assert [place(one) for one in result.instances] == [HERE]
            assert list(dict.fromkeys(question.stages))[-5:] == [
                'searching', 'downloading', 'describing', 'fitting', 'saving']
        downloads = [request.path for request in web.requests if request.path.endswith('.jpg')]
        assert len(downloads) == len(set(downloads)) == 12
        assert not node.client.where_is('motorcycle').learned_from_web
        assert Question(node, 'unicorn').result().error_code == ErrorCode.TOO_FEW_IMAGES


def test_any_phrase_is_answered_at_once_and_only_a_noun_is_learned(tmp_path, mug_store, props, web_photos, siglip2):
    settings = mug_store | {'language': 'full'}
    with SearchServer(web_photos, delay=0.3) as web, RunningNode(tmp_path, settings | web.settings) as node:
        node.diagnosis('language', 'Language is full')
        camera = RgbdCamera(node, [Card(props['motorcycle'], HERE, 0.6), Card(props['cat'], THERE)])
        for phrase, where, matched_by in (('the Katze', THERE, 'photos'), ('red motorcycle', HERE, 'name')):
            found, = Question(node, phrase).result(camera).instances
            assert (place(found), found.matched_by) == (where, matched_by)
        assert not node.client.where_is('green motorcycle', 0).instances and not web.requests
        assert 'motorcycle' in {one.guess for one in node.results[-1].objects}

        assert node.set('names', ['motorbike']).successful
        camera.until(lambda: ('motorbike', 'name') in {(one.category, one.matched_by)
                                                       for one in node.results[-1].objects})
        assert node.set('names', '').successful

        result = node.client.where_is('motorcycle', 0)
        assert (result.instances[0].matched_by, result.learned_from_web) == ('name', False)
        node.wait_for(lambda: len(node.client.categories()) == 3)
        assert node.client.where_is('motorcycle', 0).instances[0].matched_by == 'photos'


def test_cancelling_stops_a_download_or_a_search(tmp_path, mug_store, web_photos):
    with SearchServer(web_photos, delay=20) as web, RunningNode(tmp_path, mug_store | web.settings) as node:
        for name, stage in (('motorcycle', 'downloading'), ('mug', 'looking')):
            question = Question(node, name)
            node.wait_for(lambda question=question, stage=stage: stage in question.stages)
            question.goal.cancel_goal_async()
            assert (question.result().error_code, question.status) == (ErrorCode.CANCELLED, GoalStatus.STATUS_CANCELED)

        def busy():
            return {entry.key: entry.value for entry in node.diagnosis('node', 'active').values}

        # A shell's background job ignores SIGINT, and so would its children.
        ask = subprocess.Popen(['env', '--default-signal=INT', 'novelty', 'ask', 'mug', '--timeout', '1000',
                                '--node', f'{node.namespace}/novelty'])
        node.wait_for(lambda: busy()['unanswered requests'] == '1')
        ask.send_signal(signal.SIGINT)
        assert ask.wait(PATIENCE) == 128 + signal.SIGINT
        node.wait_for(lambda: busy() == {'learning': '', 'unanswered requests': '0'})
        assert len(node.client.categories()) == 2


def test_a_careful_search_with_the_memory_otherwise_off(tmp_path, mug_store, props):
    with RunningNode(tmp_path, mug_store | {'memory.look_rate': 0}) as node:
        camera = RgbdCamera(node, [Card(props['cat'], HERE)])
        camera.until(lambda: len(node.results) > 8)
        assert not node.client.where_is('cat', 0).instances
        assert [place(one) for one in Question(node, 'cat', careful=True).result(camera).instances] == [HERE]


def test_naming_and_rejecting_from_a_shell_and_by_service(tmp_path, mug_store, props):
    with RunningNode(tmp_path, mug_store) as node:
        camera = RgbdCamera(node, [Card(props['motorcycle'], HERE, 0.6), Card(props['cat'], THERE)])
        thing = camera.until(lambda: next(
            (one for one in node.call(ListUnfamiliar, 'unfamiliar').objects if one.has_position), None))
        status, text = novelty(node, 'unfamiliar', '--json', '--out', str(tmp_path / 'pictures'))
        assert status == 0 and json.loads(text)['position'] == pytest.approx(HERE, abs=0.1)
        assert (tmp_path / 'pictures' / f'{thing.id}.jpg').exists()
        assert node.call(NameObject, 'name_object', id=999, name='x').error_code == ErrorCode.UNKNOWN_OBJECT
        assert novelty(node, 'unfamiliar', '--name', str(thing.id), 'motorcycle')[0] == 0
        camera.until(lambda: known_names(node.results[-1]) == {'motorcycle', 'cat'})

        status, text = novelty(node, 'ask', 'cat', '--json', camera=camera)
        cat, = json.loads(text)['instances']
        assert status == 0 and cat['position'] == pytest.approx(THERE, abs=0.1) and cat['goal'] == [0, 0, 0]
        assert node.call(Reject, 'reject', id=cat['id']).error_code == ErrorCode.NONE
        sent = camera.seconds * 1e9
        camera.until(lambda: stamp_nanoseconds(node.results[-1]) > sent
                     and known_names(node.results[-1]) == {'motorcycle'})
        assert novelty(node, 'ask', 'cat', '--timeout', '1', camera=camera)[0] == 1
        assert node.call(ClearMemory, 'clear_memory', rejections=True).error_code == ErrorCode.NONE
        status, text = novelty(node, 'ask', 'cat', '--timeout', '60', camera=camera)
        assert status == 0 and 'cat is at (1.60, ' in text
        assert novelty(node, 'ask', 'xq7', '--no-learn')[0] == 2


def test_a_client_does_not_wait_for_ever_on_a_node_that_was_restarted(tmp_path, mug_store):
    with RunningNode(tmp_path / 'first', mug_store) as first, ExitStack() as successors:
        first.diagnosis('node', 'is active')

        def restart(*_):
            first.process.kill()
            successors.enter_context(RunningNode(tmp_path / 'second', mug_store, namespace=first.namespace))

        with pytest.raises(NoveltyError, match='ended before it answered') as failure:
            first.client.where_is('mug', 1000, on_stage=restart)
        assert failure.value.code == ErrorCode.NOT_ACTIVE
        assert len(first.client.categories()) == 2
