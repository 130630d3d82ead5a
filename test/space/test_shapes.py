"""Shapes, free floor and approach poses, from depth that is rendered from boxes."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.stage import OPTICS, base_pose, camera_on

from novelty_perception.results import Detection, Mask, Verdict
from novelty_perception.space import relations
from novelty_perception.space.approach import approach_pose
from novelty_perception.space.height_map import HeightMap
from novelty_perception.space.observation import Extent, Observation


def rendered(boxes, x=0.0, y=0.0, yaw=0.0, pitch=0.5):
    """Boxes of (centre, size, yaw) on a floor. Returns the observation, and a detection of the first with its mask."""
    camera = camera_on(base_pose(x, y, yaw))
    camera[:3, :3] = camera[:3, :3] @ Rotation.from_euler('x', -pitch).as_matrix()
    v, u = np.mgrid[:OPTICS.height, :OPTICS.width]
    rays = np.dstack([(u - OPTICS.cx) / OPTICS.fx, (v - OPTICS.cy) / OPTICS.fy, np.ones_like(u)]) @ camera[:3, :3].T
    depths = []
    for centre, size, turn in (*boxes, ((0, 0, -1), (99, 99, 2), 0)):
        axes = Rotation.from_euler('z', turn).as_matrix()
        ends = (np.reshape([-0.5, 0.5], (2, 1, 1, 1)) * size - (camera[:3, 3] - centre) @ axes) / (rays @ axes + 1e-12)
        enters, leaves = ends.min(axis=0).max(axis=2), ends.max(axis=0).min(axis=2)
        depths.append(np.where((enters < leaves) & (enters > 0), enters, np.inf))
    depth = np.min(depths, axis=0) + np.random.default_rng(0).normal(0, 0.002, u.shape)
    own = (np.argmin(depths, axis=0) == 0) & np.isfinite(depth)
    rows, columns = np.nonzero(own) if own.any() else ([0], [0])
    mask = Mask(min(columns), min(rows), own[min(rows):max(rows) + 1, min(columns):max(columns) + 1])
    return (Observation(np.zeros((*u.shape, 3), np.uint8), 0, OPTICS, depth.astype(np.float32), camera,
                        base_pose(x, y, yaw)),
            Detection(Verdict.KNOWN, 'box', 'box', 1, 1, mask.box, mask=mask))


@pytest.mark.parametrize('degrees', [-70, -30, 0, 20, 45, 85])
@pytest.mark.parametrize('size, pitch', [((0.3, 0.12, 0.2), 0.5), ((0.4, 0.25, 1.05), 0.3)],
                         ids=['from above', 'two faces'])
def test_a_box_gets_its_yaw_and_its_sides(degrees, size, pitch):
    if size[2] > 1 and degrees in (0, 85):
        degrees = 35 - degrees  # one face alone does not show how deep it is
    seen, found = rendered([((1.6, 0, size[2] / 2), size, np.radians(degrees))], pitch=pitch)
    shape = seen.shape(found)
    assert abs((np.degrees(shape.yaw) - degrees + 90) % 180 - 90) < 3 and shape.size == pytest.approx(size, abs=0.02)
    error = shape.pose[:3, 3] - (1.6, 0, size[2] / 2)
    assert error @ np.linalg.inv(shape.covariance[:3, :3]) @ error < 11.3  # within the 99% ellipsoid
    assert 0 < shape.covariance[5, 5] < np.radians(6)**2 and shape.points[:, 2].min() > 0.005


def test_a_farther_or_cut_off_thing_is_less_sure():
    near, far, cut = (np.trace(seen.shape(found).covariance[:3, :3]) for seen, found in (
        rendered([((x, y, 0.1), (0.3, 0.2, 0.2), 0.4)]) for x, y in ((1.5, 0), (3.5, 0), (1.5, 1.0))))
    assert far > 4 * near and cut > 4 * near


TABLE = [((2.6, 0, 0.7), (0.8, 1.6, 0.04), 0)]
MUG = Extent(np.array([2.8, 0, 0.77]), np.full(3, 0.1))


def approach(heights, distance, stand=(0, 0)):
    return approach_pose(heights, np.zeros((0, 2)), MUG, base_pose(*stand), distance, 0.3)


def test_an_approach_is_on_seen_free_floor_and_faces_the_thing():
    heights = HeightMap()
    assert approach(heights, 0.5) is None
    heights.add(rendered(TABLE)[0])
    heights.add(rendered(TABLE, x=1.3, pitch=1.0)[0])  # which sees the floor under the table, and little of its top
    close, far = approach(heights, 0.3), approach(heights, 1.4)
    assert 1.7 < close[0, 3] < 2.2 - 0.3 and far[0, 3] == pytest.approx(2.75 - 1.4, abs=0.08)
    for pose in (close, far):
        towards = MUG.centre[:2] - pose[:2, 3]
        assert pose[:2, 0] == pytest.approx(towards / np.linalg.norm(towards))


def test_floor_is_free_again_once_an_obstacle_has_gone():
    heights = HeightMap()
    heights.add(rendered([*TABLE, ((1.45, 0, 0.15), (0.3, 0.3, 0.3), 0)], x=-0.3)[0])
    blocked = approach(heights, 1.3)
    assert np.abs(blocked[:2, 3] - (1.45, 0)).max() > 0.15 + 0.25
    heights.add(rendered(TABLE, x=-0.3)[0])
    assert approach(heights, 1.3)[:2, 3] == pytest.approx((1.45, 0), abs=0.1)


@pytest.mark.parametrize('table', [((0, 0, 0.37), (1, 1, 0.74)), ((0, 0, 0.73), (1, 1, 0.02))],
                         ids=['whole', 'its top'])
@pytest.mark.parametrize('centre, true', [((0.3, 0, 0.8), {'on', 'above', 'near'}), ((0, 0, 0.05), {'under', 'near'}),
                                          ((1.2, 0, 0.8), {'near'}), ((3, 0, 0.8), set()),
                                          ((0, 0, 1.6), {'above', 'near'})])
def test_relations(table, centre, true):
    thing, landmark = Extent(np.array(centre), np.full(3, 0.1)), Extent(*map(np.array, table))
    assert {name for name in ('on', 'under', 'above', 'near') if relations.holds(name, thing, landmark)} == true
