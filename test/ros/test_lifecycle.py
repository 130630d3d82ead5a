import signal
import socket
import sys

import cv2
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from novelty_perception.srv import Learn, ListCategories
from support.ros_harness import PATIENCE, RunningNode, frame_of, known_names
from support.search_server import COMMONS, OPENVERSE, SearchServer

from novelty_perception.errors import ErrorCode
from novelty_perception.ros.servers.learn_queue import MAX_LEARN_JOBS

EXIT_SECONDS = 10  # far below the stalled downloads' own timeouts, and safe on a loaded machine

# state: {transition id: the state that it leads to}
LEADS_TO = {
    'unconfigured': {Transition.TRANSITION_CONFIGURE: 'inactive'},
    'inactive': {Transition.TRANSITION_ACTIVATE: 'active', Transition.TRANSITION_CLEANUP: 'unconfigured'},
    'active': {Transition.TRANSITION_DEACTIVATE: 'inactive', Transition.TRANSITION_ACTIVE_SHUTDOWN: 'finalized'},
    'finalized': {},
}


@pytest.fixture
def stalled_web(tmp_path, photos):
    """A search server whose searches answer, and whose images never come."""
    (tmp_path / 'web/cat').mkdir(parents=True)
    for number in range(12):
        cv2.imwrite(str(tmp_path / f'web/cat/{number}.jpg'), photos['cat'])
    with SearchServer(tmp_path / 'web', delay=600) as web:
        yield web


def start_download(node, web):
    job = node.request(Learn, 'learn', name='cat')
    node.wait_for(lambda: any(request.path not in (COMMONS, OPENVERSE) for request in web.requests))
    return job


def test_any_order_of_transitions(tmp_path, photos, motorcycle_store):
    configure, cleanup, activate, deactivate, shutdown = 1, 2, 3, 4, Transition.TRANSITION_ACTIVE_SHUTDOWN
    with RunningNode(tmp_path, {'store': motorcycle_store, 'autostart': False}) as node:
        state = 'unconfigured'
        for transition in [activate, deactivate, cleanup, 0, 99, configure, configure, deactivate, activate, activate,
                           cleanup, configure, deactivate, activate, deactivate, cleanup, configure, activate,
                           shutdown, configure, activate]:
            accepted = node.change_state(Transition(id=transition))
            assert accepted == (transition in LEADS_TO[state]), (state, transition)
            state = LEADS_TO[state].get(transition, state)
            assert node.state() == state
            reply, frame = node.call(ListCategories, 'list'), frame_of(photos['motorcycle'])
            if state != 'active':
                assert reply.error_code == ErrorCode.NOT_ACTIVE and state in reply.message
                if accepted:
                    node.spin_for(1, lambda frame=frame: node.camera.publish(frame), period=0.2)
                    assert not node.result_for(frame)
            else:
                assert known_names(node.show(frame)) == {'motorcycle'}
        assert not node.change_state(Transition(label='no such label'))
        assert 'Traceback' not in node.log


def test_a_failed_configure_says_why_and_can_be_tried_again(tmp_path):
    missing = str(tmp_path / 'missing.yaml')
    with RunningNode(tmp_path, {'taxonomy': missing}) as node:
        assert node.diagnosis('node', missing).level == DiagnosticStatus.ERROR
        reply = node.call(ListCategories, 'list')
        assert reply.error_code == ErrorCode.NOT_ACTIVE and missing in reply.message
        assert reply.message in node.log and node.state() == 'unconfigured'

        assert node.set('taxonomy', '').successful
        assert node.change_state(Transition(label='configure')) and node.change_state(Transition(label='activate'))
        assert node.client.categories() == []
        assert node.diagnosis('node', 'is active').level == DiagnosticStatus.OK


def test_a_full_queue_refuses_and_deactivating_cancels_the_rest(tmp_path, stalled_web):
    with RunningNode(tmp_path, stalled_web.settings) as node:
        jobs = [start_download(node, stalled_web)]
        jobs += [node.request(Learn, 'learn', name='cat') for _ in range(MAX_LEARN_JOBS - 1)]
        assert node.call(Learn, 'learn', name='cat').error_code == ErrorCode.BUSY
        assert node.client.categories() == []
        assert {pair.key: pair.value for pair in node.diagnosis('node', 'active').values}['learning'].startswith('cat')

        assert node.change_state(Transition(label='deactivate'))
        assert [node.wait_for(job.result).error_code for job in jobs] == [ErrorCode.CANCELLED] * MAX_LEARN_JOBS


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_node_while_it_downloads_images(tmp_path, stalled_web, photos, number):
    with RunningNode(tmp_path, stalled_web.settings) as node:
        start_download(node, stalled_web)
        node.show(frame_of(photos['cat']))
        node.camera.publish(frame_of(photos['cat']))
        node.process.send_signal(number)
        node.process.send_signal(number)  # as under `ros2 launch`
        assert node.process.wait(EXIT_SECONDS) == 0
        assert 'Traceback' not in node.log


def test_a_signal_ends_the_node_while_it_downloads_the_model(tmp_path):
    with socket.create_server(('127.0.0.1', 0)) as silent_hub:
        silent_hub.settimeout(120)
        environment = dict.fromkeys(('HF_HOME', 'HF_HUB_CACHE', 'XDG_CACHE_HOME'), str(tmp_path / 'cache')) | {
            'HF_ENDPOINT': f'http://127.0.0.1:{silent_hub.getsockname()[1]}', 'HF_HUB_ETAG_TIMEOUT': '600'}
        with RunningNode(tmp_path, environment=environment) as node, silent_hub.accept()[0]:
            node.process.terminate()
            assert node.process.wait(EXIT_SECONDS) == 0
            assert 'Traceback' not in node.log


# The node, with a callback that is in the middle of its work when the signal comes. The process then lingers, so that
# whatever the callback raises reaches the log.
SIGNAL_IN_A_CALLBACK = """
import os, signal, sys, time
from novelty_perception.ros import main, node

def work(self):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(float(sys.argv[1]))
    self.count_publishers('image')
    print('The callback has ended.', flush=True)

node.NoveltyNode.autostart = lambda self: self.create_timer(0.05, lambda: work(self))
leave = os._exit
os._exit = lambda status: (time.sleep(1), leave(status))
main.main()
"""


@pytest.mark.parametrize('seconds', ['0.1', '0.7'])
def test_a_signal_never_destroys_the_node_under_a_callback(tmp_path, seconds):
    with RunningNode(tmp_path, command=[sys.executable, '-P', '-c', SIGNAL_IN_A_CALLBACK, seconds]) as node:
        assert node.process.wait(PATIENCE) == 0
        assert 'Traceback' not in node.log and 'The callback has ended.' in node.log
