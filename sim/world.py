"""The room with other objects in it, and where each object truly is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

SIM = Path(__file__).parent
MODELS, ROOM = SIM / 'models', SIM / 'worlds' / 'room.sdf'
OBJECT = 'object_'  # the prefix of a model that is there to be found


@dataclass(frozen=True)
class Placed:
    name: str
    source: Path  # a model's folder, or an OBJ file in metres with z up
    position: tuple[float, float, float]  # of its origin
    yaw: float = 0.0

    def bounds(self) -> NDArray[np.float64]:
        """Its lowest and highest corner on the map, (2, 3)."""
        points = self.points()
        return np.array([points.min(axis=0), points.max(axis=0)])

    def points(self) -> NDArray[np.float64]:
        """Its vertices on the map, (n, 3)."""
        own = _vertices(self.source) if self.source.is_file() else _model_vertices(self.source)
        return Rotation.from_euler('z', self.yaw).apply(own) + self.position

    def gap_to(self, point: Sequence[float]) -> float:
        """Metres from its bounding box; 0 inside."""
        return float(np.linalg.norm(np.clip(point, *self.bounds()) - point))


def shipped(*, objects: bool) -> list[Placed]:
    """The objects of room.sdf, or else all its other models."""
    found = []
    for include in ElementTree.parse(ROOM).iter('include'):
        name, (x, y, z, _, _, yaw) = include.findtext('name'), map(float, include.findtext('pose').split())
        if name.startswith(OBJECT) == objects:
            folder = MODELS / include.findtext('uri').removeprefix('model://')
            found.append(Placed(name.removeprefix(OBJECT), folder, (x, y, z), math.radians(yaw)))
    return found


def write_world(path: Path, objects: Sequence[Placed]) -> None:
    """room.sdf with these objects in place of its own."""
    tree = ElementTree.parse(ROOM)
    world = tree.find('world')
    for include in world.findall('include'):
        if include.findtext('name').startswith(OBJECT):
            world.remove(include)
    for placed in objects:
        if placed.source.is_file():
            element = ElementTree.fromstring('<model><static>true</static><link name="body"><visual name="scan">'
                                             '<geometry><mesh><uri/></mesh></geometry></visual></link></model>')
            element.set('name', model_name(placed.name))
        else:
            element = ElementTree.fromstring('<include><uri/></include>')
            ElementTree.SubElement(element, 'name').text = model_name(placed.name)
        next(element.iter('uri')).text = str(placed.source.resolve())
        ElementTree.SubElement(element, 'pose').text = ' '.join(map(str, (*placed.position, 0, 0, placed.yaw)))
        world.append(element)
    tree.write(path)


def model_name(name: str) -> str:
    return OBJECT + name.replace(' ', '_')


def _vertices(mesh: Path) -> NDArray[np.float64]:
    return np.array([line.split()[1:4] for line in mesh.read_text().splitlines() if line.startswith('v ')], float)


def _model_vertices(folder: Path) -> NDArray[np.float64]:
    parts = []
    for visual in ElementTree.parse(folder / 'model.sdf').iter('visual'):
        centre = np.array(visual.findtext('pose').split()[:3], float)
        if size := visual.findtext('geometry/box/size'):
            parts.append(centre + (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * np.array(size.split(), float))
        else:
            parts.append(centre + _vertices(folder / visual.findtext('geometry/mesh/uri')))
    return np.vstack(parts)
