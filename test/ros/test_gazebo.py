"""Real Gazebo, with scanned objects that the node knows only from real photos."""

import math
import os

import pytest
from novelty_perception.msg import ClassifiedObjects
from support.ros_harness import known_names
from support.search_server import SearchServer

from examples.find_with_nav2 import find, map_pose
from novelty_perception.ros.memory_messages import xyz
from sim.gazebo import INSTALLATION
from sim.layouts import PHOTOS, scan
from sim.simulation import simulation
from sim.top_view import save_top_view
from sim.world import MODELS, Placed

MOVED = (3.0, 0.2, 0.72)


@pytest.fixture(autouse=True)
def gazebo():
    if not (INSTALLATION / 'bin' / 'gz').exists():
        reason = 'needs Gazebo: run scripts/sim --setup'
        pytest.fail(reason) if os.environ.get('CI') else pytest.skip(reason)


def point_of(found):
    return found.position.point.x, found.position.point.y, found.position.point.z


def test_a_robot_finds_learns_and_notices_a_move(tmp_path, data):
    mug, drill, apple = objects = [Placed(name, scan(data, name), position, yaw) for name, position, yaw in (
        ('mug', (-0.3, -0.1, 0.42), 0.3), ('drill', (0.25, 0, 0.42), 0.5), ('apple', (1.7, -2.4, 0.45), 0))]
    objects = [*objects, carton := Placed('carton', MODELS / 'novelty_carton', (2.7, 1.7, 0), 0.6)]
    with SearchServer(data / 'web') as web, \
            simulation(tmp_path, objects, {'store': str(tmp_path / 'store')} | web.settings) as sim:
        robot, novelty = sim.robot, sim.novelty

        def look_from(x, y, target):
            robot.go_to(x, y)
            robot.face(*target[:2])
            robot.wait(3)

        def gaps(name, placed):
            return [placed.gap_to(point_of(one)) for one in novelty.where_is(name, 0).instances]

        for name in ('mug', 'chair'):
            novelty.learn(name, paths=sorted((data / PHOTOS[name]).iterdir())[:30])
        look_from(-0.2, -1.2, drill.position)
        look_from(1.2, -1.2, apple.position)
        robot.face(0, 0)
        robot.wait(3)
        assert gaps('mug', mug) == [pytest.approx(0, abs=0.1)]

        assert gaps('apple', apple) == [pytest.approx(0, abs=0.1)]  # at once by its name, or else after its lesson
        deadline = robot.seconds + 120
        while len(novelty.categories()) < 3:
            assert robot.seconds < deadline, 'the apple was not learned from the web'
            robot.wait(1)
        found, = novelty.where_is('apple', 0).instances
        assert (found.matched_by, found.seen_now) == ('photos', False) and apple.gap_to(point_of(found)) < 0.1

        small = {one.id for one in novelty.inventory()[0] if one.extent and one.extent.length < 0.4}  # not its table
        thing, = [one for one in novelty.unfamiliar() if one.id in small and drill.gap_to(point_of(one)) < 0.03]
        novelty.name_object(thing.id, 'drill')

        sim.gazebo.move('mug', MOVED)
        look_from(2.0, 0.2, MOVED)
        look_from(1.2, 1.1, drill.position)
        look_from(0.1, 1.15, (0, 0))
        live, deadline = [], robot.seconds + 10  # from this side it may take a closer look, which waits its turn
        sim.node.create_subscription(ClassifiedObjects, '/novelty/objects', live.append, 10)
        while not (live and 'drill' in known_names(live[-1])):
            assert robot.seconds < deadline, 'the drill did not become Known in ~/objects'
            robot.wait(0.5)
        assert gaps('mug', Placed('mug', mug.source, MOVED)) == [pytest.approx(0, abs=0.1)]

        x, y, _ = xyz(novelty.where_is('drill', 0, distance=1.2).instances[0].approach.pose.position)
        assert drill.gap_to((x, y, 0.45)) == pytest.approx(1.2, abs=0.25)

        def drive_to(goal):
            position, turn = goal.pose.position, goal.pose.orientation
            robot.go_to(position.x, position.y)
            robot.turn(math.remainder(2 * math.atan2(turn.z, turn.w) - robot.yaw, math.tau))
            return True

        novelty.clear_memory()  # so that the drill must be Known by its looks alone, from this new side
        found = find('drill', novelty, drive_to, [map_pose(0.3, 1.2, -math.pi / 2)])
        assert found and drill.gap_to(point_of(found)) < 0.1
        save_top_view(tmp_path / 'map.png', objects, [found], robot.path)

        sim.gazebo.move('robot', (0.9, 1.6, 0), 0)
        robot.wait(2)
        box = min((one for one in novelty.segment() if one.has_shape),
                  key=lambda one: math.dist(xyz(one.pose.pose.position), carton.bounds().mean(axis=0)))
        turn = box.pose.pose.orientation
        assert xyz(box.size) == pytest.approx((0.4, 0.3, 0.28), abs=0.02)
        long_side = carton.yaw + math.pi / 2  # the model's y
        assert abs(math.remainder(2 * math.atan2(turn.z, turn.w) - long_side, math.pi)) < math.radians(10)
