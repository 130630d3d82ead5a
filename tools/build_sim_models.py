"""Rebuild the simulated room's furniture and objects, in sim/models. The robot and the world are edited as SDF."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

MODELS = Path(__file__).parents[1] / 'sim' / 'models'
OAK, WALNUT, WHITE, BLACK = (0.62, 0.45, 0.27), (0.33, 0.2, 0.12), (0.9, 0.9, 0.88), (0.05, 0.05, 0.06)
_SIDES = 28

Colour = tuple[float, float, float]
Point = tuple[float, float, float]


def _numbers(values: Sequence[float]) -> str:
    return ' '.join(f'{value:.4g}' for value in np.round(values, 4) + 0.0)


class Model:
    """A static model in metres, z up, with its origin on the floor and its front towards +x."""

    def __init__(self, name: str) -> None:
        self.name, self.folder, self._parts = name, MODELS / name, []
        self.folder.mkdir(parents=True, exist_ok=True)

    def box(self, size: Point, centre: Point, colour: Colour, *, texture: str = '', solid: bool = False,
            shadow: bool = True) -> 'Model':
        return self._add(f'<box><size>{_numbers(size)}</size></box>', centre, colour, texture, solid, shadow)

    def legs(self, depth: float, width: float, height: float, thickness: float, colour: Colour) -> 'Model':
        for x, y in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            self.box((thickness, thickness, height), (x * depth / 2, y * width / 2, height / 2), colour, solid=True)
        return self

    def lathe(self, profile: list[tuple[float, float]], colour: Colour, centre: Point = (0, 0, 0)) -> 'Model':
        """Turn (radius, height) points, from the bottom outwards and up, around z."""
        angles = np.linspace(0, 2 * np.pi, _SIDES, endpoint=False)
        return self._mesh(np.array([[(r * np.cos(a), r * np.sin(a), z) for a in angles] for r, z in profile]), centre,
                          colour)

    def handle(self, radius: float, thickness: float, centre: Point, colour: Colour) -> 'Model':
        """Half a ring that stands upright and bulges towards +y."""
        around = np.linspace(0, 2 * np.pi, 10, endpoint=False)
        return self._mesh(np.array([
            [(thickness * np.cos(a), (radius + thickness * np.sin(a)) * np.cos(b),
              (radius + thickness * np.sin(a)) * np.sin(b)) for a in around]
            for b in np.linspace(-1.7, 1.7, 12)]), centre, colour)

    def picture(self, name: str, bgr: np.ndarray) -> str:
        """Gazebo mixes up textures of one name, across models too."""
        cv2.imwrite(str(self.folder / name), bgr.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])
        return name

    def save(self) -> None:
        sdf = ElementTree.fromstring(f'<sdf version="1.9"><model name="{self.name}"><static>true</static>'
                                     f'<link name="body">{"".join(self._parts)}</link></model></sdf>')
        ElementTree.indent(sdf)
        (self.folder / 'model.sdf').write_text('<?xml version="1.0"?>\n<!-- Made by tools/build_sim_models.py. -->\n'
                                               f'{ElementTree.tostring(sdf, encoding="unicode")}\n')
        (self.folder / 'model.config').write_text(
            f'<?xml version="1.0"?>\n<model><name>{self.name}</name><sdf version="1.9">model.sdf</sdf></model>\n')

    def _mesh(self, rings: np.ndarray, centre: Point, colour: Colour) -> 'Model':
        """`rings` is (along, around, 3), and closes around."""
        normals = np.cross(np.roll(rings, -1, 1) - np.roll(rings, 1, 1), np.gradient(rings, axis=0))
        normals /= np.linalg.norm(normals, axis=2, keepdims=True)
        index = np.arange(rings[..., 0].size).reshape(rings.shape[:2]) + 1
        after = np.roll(index, -1, 1)
        faces = np.dstack([index[:-1], after[:-1], after[1:], index[1:]]).reshape(-1, 4)
        name = f'part_{len(self._parts)}.obj'
        (self.folder / name).write_text(''.join(
            [f'{kind} {x:.4f} {y:.4f} {z:.4f}\n' for kind, rows in (('v', rings), ('vn', normals))
             for x, y, z in rows.reshape(-1, 3)]
            + ['f ' + ' '.join(f'{i}//{i}' for i in face) + '\n' for face in faces]))
        return self._add(f'<mesh><uri>{name}</uri></mesh>', centre, colour, '', False, True)

    def _add(self, shape: str, centre: Point, colour: Colour, texture: str, solid: bool, shadow: bool) -> 'Model':
        place = f'<pose>{_numbers(centre)} 0 0 0</pose><geometry>{shape}</geometry>'
        paint = f'<ambient>{_numbers(colour)} 1</ambient><diffuse>{_numbers(colour)} 1</diffuse>'
        if texture:
            paint += (f'<pbr><metal><albedo_map>{texture}</albedo_map><metalness>0</metalness>'
                      '<roughness>1</roughness></metal></pbr>')
        name = f'part_{len(self._parts)}'
        self._parts.append(f'<visual name="{name}">{place}<material>{paint}</material>'
                           + '<cast_shadows>false</cast_shadows>' * (not shadow) + '</visual>'
                           + f'<collision name="{name}_solid">{place}</collision>' * solid)
        return self


def _grain(random: np.random.Generator, bgr: tuple[int, int, int], planks: int, side: int) -> np.ndarray:
    streaks = cv2.resize(random.normal(0, 0.05, (side // 2, 12)), (side, side), interpolation=cv2.INTER_CUBIC)
    boards = cv2.resize(random.normal(1, 0.06, (planks, 1)), (side, side), interpolation=cv2.INTER_NEAREST)
    boards[::side // planks] *= 0.75
    return (boards + streaks)[..., None] * bgr


def _blotches(random: np.random.Generator, cells: int, low: int, high: int) -> np.ndarray:
    return cv2.resize(random.uniform(low, high, (cells, cells, 3)), (256, 256), interpolation=cv2.INTER_CUBIC)


def _room(random: np.random.Generator) -> Model:
    room, plain = Model('novelty_room'), (1, 1, 1)
    room.box((7, 6, 0.1), (0, 0, -0.05), plain, solid=True,
             texture=room.picture('floor.jpg', _grain(random, (120, 155, 185), 32, 1024)))
    for size, centre in (((0.1, 6, 2.6), (3.55, 0)), ((0.1, 6, 2.6), (-3.55, 0)),
                         ((7, 0.1, 2.6), (0, 3.05)), ((7, 0.1, 2.6), (0, -3.05))):
        room.box(size, (*centre, 1.3), (0.88, 0.86, 0.8), solid=True, shadow=False)
        room.box((size[0] + 0.03, size[1] + 0.03, 0.1), (*centre, 0.05), WHITE)
    room.box((2.2, 1.5, 0.006), (0, 0, 0.003), plain, texture=room.picture('rug.jpg', _blotches(random, 48, 105, 140)))
    room.box((0.04, 0.9, 2.05), (-3.49, 1.2, 1.025), WALNUT, shadow=False)
    for number, (x, y) in enumerate(((1.6, 2.985), (-0.4, -2.985))):
        room.box((0.86, 0.02, 0.66), (x, y, 1.45), BLACK, shadow=False)
        room.box((0.8, 0.03, 0.6), (x, y, 1.45), plain, shadow=False,
                 texture=room.picture(f'painting_{number}.jpg', _blotches(random, 5, 30, 250)))
    return room


def _table(name: str, size: Point, bgr: tuple[int, int, int], legs: Colour, random: np.random.Generator) -> Model:
    table, (depth, width, height) = Model(name), size
    table.box((depth, width, 0.04), (0, 0, height - 0.02), (1, 1, 1), solid=True,
              texture=table.picture(f'{name}.jpg', _grain(random, bgr, 4, 256)))
    return table.legs(depth - 0.1, width - 0.1, height - 0.04, 0.05, legs)


def _furniture(random: np.random.Generator) -> list[Model]:
    sideboard = Model('novelty_sideboard').box((0.45, 1.5, 0.7), (0, 0, 0.35), WHITE, solid=True)
    for y in (-0.49, 0, 0.49):
        sideboard.box((0.02, 0.46, 0.6), (0.23, y, 0.36), (0.45, 0.55, 0.58))
        sideboard.box((0.03, 0.12, 0.015), (0.25, y, 0.58), BLACK)
    cloth = (0.22, 0.3, 0.42)
    sofa = Model('novelty_sofa').box((0.85, 1.9, 0.3), (0, 0, 0.15), cloth, solid=True)
    sofa.box((0.2, 1.9, 0.8), (-0.33, 0, 0.4), cloth)
    for side in (-1, 1):
        sofa.box((0.85, 0.18, 0.58), (0, side * 0.95, 0.29), cloth)
        sofa.box((0.66, 0.83, 0.14), (0.11, side * 0.43, 0.37), (0.27, 0.36, 0.5))
    shelf = Model('novelty_bookshelf').box((0.02, 1, 1.7), (-0.15, 0, 0.85), WALNUT, solid=True)
    for side in (-1, 1):
        shelf.box((0.32, 0.03, 1.7), (0, side * 0.5, 0.85), WALNUT)
    for level in np.arange(5) * 0.41 + 0.05:
        shelf.box((0.32, 1, 0.03), (0, 0, level), WALNUT)
        for y in np.arange(random.integers(4, 8) * (level < 1.6)) * 0.06 + random.uniform(-0.44, 0):
            height = random.uniform(0.2, 0.3)
            shelf.box((0.18, 0.055, height), (0.04, y, level + height / 2), random.uniform(0.1, 0.8, 3))
    lamp = Model('novelty_lamp').lathe([(0.001, 0), (0.15, 0), (0.15, 0.02), (0.012, 0.03), (0.012, 1.3)], BLACK)
    lamp.lathe([(0.001, 1.3), (0.2, 1.25), (0.2, 1.26), (0.12, 1.55), (0.001, 1.55)], (0.95, 0.88, 0.7))
    return [sideboard, sofa, shelf, lamp,
            _table('novelty_dining_table', (0.8, 1.4, 0.74), (95, 140, 180), OAK, random),
            _table('novelty_desk', (0.65, 1.3, 0.72), (205, 212, 215), BLACK, random),
            _table('novelty_coffee_table', (0.6, 1.0, 0.42), (70, 100, 140), WALNUT, random),
            _table('novelty_bench', (0.45, 1.1, 0.45), (130, 175, 205), WHITE, random)]


def _objects(random: np.random.Generator) -> list[Model]:
    glaze = (0.92, 0.93, 0.95)
    mug = Model('novelty_mug').lathe([(0.001, 0), (0.04, 0), (0.045, 0.006), (0.045, 0.02), (0.045, 0.1),
                                      (0.045, 0.105), (0.04, 0.105), (0.04, 0.1), (0.04, 0.085)], glaze)
    mug.lathe([(0.04, 0.085), (0.001, 0.085)], (0.15, 0.07, 0.03)).handle(0.032, 0.007, (0, 0.046, 0.055), glaze)
    chair = Model('novelty_chair').legs(0.38, 0.38, 0.44, 0.035, OAK).box((0.44, 0.44, 0.035), (0, 0, 0.455), OAK)
    for y in np.linspace(-0.19, 0.19, 5):
        chair.box((0.025, 0.035, 0.42), (-0.2, y, 0.68), OAK)
    chair.box((0.03, 0.44, 0.08), (-0.2, 0, 0.9), OAK)
    laptop = Model('novelty_laptop').box((0.23, 0.33, 0.015), (0, 0, 0.008), (0.6, 0.6, 0.63))
    keys = np.full((64, 160, 3), 40)
    keys[::13], keys[:, ::13] = 150, 150
    laptop.box((0.11, 0.29, 0.002), (-0.04, 0, 0.016), (1, 1, 1), texture=laptop.picture('keys.jpg', keys))
    laptop.box((0.06, 0.1, 0.002), (0.07, 0, 0.016), (0.45, 0.45, 0.48))
    laptop.box((0.008, 0.33, 0.22), (-0.115, 0, 0.12), BLACK)
    laptop.box((0.002, 0.3, 0.19), (-0.11, 0, 0.122), (1, 1, 1),
               texture=laptop.picture('screen.jpg', _blotches(random, 3, 120, 255) * (1, 0.7, 0.3)))
    orange = (0.95, 0.33, 0.04)
    cone = Model('novelty_cone').box((0.28, 0.28, 0.025), (0, 0, 0.013), orange)
    cone.lathe([(0.11, 0.02), (0.072, 0.2)], orange).lathe([(0.072, 0.2), (0.05, 0.31)], WHITE)
    cone.lathe([(0.05, 0.31), (0.02, 0.45), (0.001, 0.45)], orange)
    bottle = Model('novelty_bottle').lathe([(0.001, 0), (0.038, 0), (0.038, 0.01), (0.038, 0.17), (0.03, 0.2),
                                            (0.014, 0.23), (0.014, 0.3), (0.001, 0.3)], (0.08, 0.3, 0.12))
    bottle.lathe([(0.039, 0.05), (0.039, 0.13)], (0.9, 0.85, 0.7))
    bowl = Model('novelty_bowl').lathe([(0.001, 0), (0.04, 0), (0.07, 0.025), (0.088, 0.065), (0.083, 0.065),
                                        (0.065, 0.028), (0.035, 0.008), (0.001, 0.008)], (0.75, 0.15, 0.12))
    carton = Model('novelty_carton').box((0.3, 0.4, 0.28), (0, 0, 0.14), (0.65, 0.5, 0.32))
    carton.box((0.302, 0.06, 0.2), (0, 0, 0.181), (0.8, 0.7, 0.5))
    return [mug, chair, laptop, cone, bottle, bowl, carton]


def main() -> None:
    random = np.random.default_rng(0)
    for model in (_room(random), *_furniture(random), *_objects(random)):
        model.save()


if __name__ == '__main__':
    main()
