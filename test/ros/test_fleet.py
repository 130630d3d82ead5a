import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import rclpy
from novelty_perception.msg import FleetItem, FleetState
from rclpy.qos import DurabilityPolicy, QoSProfile
from support.scripted import ScriptedPerception

from novelty_perception.memory import Memory
from novelty_perception.ros.diagnostics import OK, WARN
from novelty_perception.ros.fleet import Fleet

NAMESPACE = ('unshare', '--net', '--map-root-user')
LEASE = 22  # seconds, after which DDS has given a silent participant up


def test_three_robots_share_over_a_lossy_network_and_through_a_partition(tmp_path):
    if not (shutil.which('ip')
            and os.access('/dev/net/tun', os.W_OK)) or subprocess.run([*NAMESPACE, 'true']).returncode:
        reason = 'needs network namespaces, /dev/net/tun and the ip command'
        pytest.fail(reason) if os.environ.get('CI') else pytest.skip(reason)
    result = subprocess.run([*NAMESPACE, sys.executable, '-P', '-m', 'support.fleet_scenario', tmp_path, str(LEASE)],
                            text=True,
                            capture_output=True,
                            env=os.environ | {'PYTHONPATH': f'{os.environ["PYTHONPATH"]}:{Path(__file__).parents[1]}'})
    print(result.stdout, *(path.read_text() for path in tmp_path.glob('*.log')))
    assert result.returncode == 0, result.stderr


def until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail('it never happened')


def test_the_diagnostics_tell_of_a_robot_that_is_alone_and_of_an_oversized_key(tmp_path, monkeypatch):
    perception = ScriptedPerception(tmp_path, **{'fleet.name': 'blue'})
    peer = rclpy.create_node('peer', namespace='/novelty_fleet/blue')
    fleet = Fleet(peer, perception, Memory(perception))
    try:
        with monkeypatch.context() as patch:  # its participant exists already, so no server is contacted
            patch.setenv('ROS_DISCOVERY_SERVER', '127.0.0.1:11811')
            assert fleet.health().level == WARN and 'the same Discovery Server' in fleet.health().message
        state = peer.create_publisher(FleetState, 'state', QoSProfile(
            depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
        state.publish(FleetState(robot='peer', scope='category'))
        until(lambda: fleet.health().level == OK and list((tmp_path / '.fleet').glob('*.json')))
        state.publish(FleetState(robot='peer', scope='category', items=[
            FleetItem(key=key, digest='d', forgotten=True, writers=['p'], changes=[1]) for key in ('k' * 5000, 'saw')]))
        ledger, = (tmp_path / '.fleet').glob('*.json')
        until(lambda: '"saw"' in ledger.read_text())
        assert 'kkk' not in ledger.read_text() and 'past the limits' in fleet.health().message

        # SROS 2 refuses whatever the permissions do not name.
        (name, namespace), = [one for one in peer.get_node_names_and_namespaces() if one[0].startswith('robot_')]
        endpoints = {topic for listed in (peer.get_publisher_names_and_types_by_node,
                                          peer.get_subscriber_names_and_types_by_node,
                                          peer.get_service_names_and_types_by_node)
                     for topic, _ in listed(name, namespace)}
        manual = (Path(__file__).parents[2] / 'docs/fleet.md').read_text().partition('## Guarding it')[2]
        assert endpoints and all(f'`{one.replace("blue", "NAME").replace(name, "*")}`' in manual for one in endpoints)
    finally:
        fleet.close()
        peer.destroy_node()
