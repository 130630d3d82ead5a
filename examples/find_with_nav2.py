#!/usr/bin/env python3
"""Find a thing with Nav2: patrol, go to each answer, check on arrival, and take a closer look at near misses.

    python3 examples/find_with_nav2.py mug --stop 1.8 -1.2 0 --stop 1.8 1.2 1.57
"""

import math
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable

import rclpy
from geometry_msgs.msg import PoseStamped
from novelty_perception.msg import ObjectInstance

from novelty_perception.errors import NoveltyError
from novelty_perception.ros.client import NoveltyClient

LOOK_SECONDS = 5


def find(name: str, novelty: NoveltyClient, drive_to: Callable[[PoseStamped], bool],
         patrol: Iterable[PoseStamped]) -> ObjectInstance | None:
    """The object that the robot now stands before. The memory fills on the way, so each stop asks again."""
    tried: set[int] = set()
    for stop in (None, *patrol):
        if stop and not drive_to(stop):
            print('Could not reach that stop.')
        while lead := next_lead(name, novelty, tried):
            tried.add(lead.id)
            print(f'Going to object {lead.id}. {lead.shortfall}')
            # An answer's goal is known to show it. A near miss needs a better view than it has had.
            if drive_to(lead.approach if lead.shortfall and lead.has_approach else lead.goal) and (
                    seen := novelty.where_is(name, LOOK_SECONDS, live=True).instances) and seen[0].has_position:
                return seen[0]
            print('It is not there.')
    return None


def next_lead(name: str, novelty: NoveltyClient, tried: set[int]) -> ObjectInstance | None:
    result = novelty.where_is(name, LOOK_SECONDS)
    return next((one for one in (*result.instances, *result.near_misses) if one.has_goal and one.id not in tried), None)


def map_pose(x: float, y: float, yaw: float) -> PoseStamped:
    pose = PoseStamped()
    pose.header.frame_id = 'map'
    pose.pose.position.x, pose.pose.position.y = x, y
    pose.pose.orientation.z, pose.pose.orientation.w = math.sin(yaw / 2), math.cos(yaw / 2)
    return pose


def main() -> None:
    from nav2_simple_commander.robot_navigator import BasicNavigator, TaskResult

    parser = ArgumentParser(description=__doc__)
    parser.add_argument('name')
    parser.add_argument('--stop', nargs=3, type=float, action='append', default=[], metavar=('X', 'Y', 'YAW'))
    arguments = parser.parse_args(rclpy.utilities.remove_ros_args()[1:])
    rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)  # so that Ctrl-C can stop the robot
    navigator = BasicNavigator()
    # The default, 'amcl', would wait for ever under SLAM, and tell an AMCL with no pose that the robot is at (0, 0).
    navigator.waitUntilNav2Active(localizer='bt_navigator')

    def drive_to(pose: PoseStamped) -> bool:
        if not navigator.goToPose(pose):
            return False
        while not navigator.isTaskComplete():
            pass  # it spins for 0.1 s
        return navigator.getResult() == TaskResult.SUCCEEDED

    try:
        found = find(arguments.name, NoveltyClient(), drive_to, (map_pose(*stop) for stop in arguments.stop))
    except NoveltyError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        navigator.cancelTask()
        raise
    if found is None:
        sys.exit(f'No {arguments.name} was found.')
    point = found.position.point
    print(f'The {found.category} is in view, at ({point.x:.2f}, {point.y:.2f}, {point.z:.2f}).')


if __name__ == '__main__':
    main()
