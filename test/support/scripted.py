"""Recognition with scripted scores, and a memory that sees scripted scenes: the logic, with no model in it."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.boxes import cell_centres, iou
from novelty_perception.category import Category, Example
from novelty_perception.detection.crops import Crop
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.models.contracts import Background
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.recognition.codebook import Codebook
from novelty_perception.recognition.decision import DecisionModel
from novelty_perception.results import Detection, Examined, Lesson, Verdict
from novelty_perception.settings import Settings
from novelty_perception.space.observation import Observation
from novelty_perception.space.optics import Optics
from novelty_perception.space.poses import from_parent
from novelty_perception.vectors import unit
from novelty_perception.views import View, quantized
from support import stage
from support.embeddings import DIMS, World

WEIGHTS = {'evidence': 4.0, 'lag': -2.0, 'objectness': 2.0, 'bias': 3.0}
DECISION = DecisionModel('', {'photos': WEIGHTS, 'unknown': {'margin': 2.0, 'objectness': 3.0, 'bias': 2.0}},
                         allowance=0.3)
PARENTS = {'mug': 'tableware', 'bowl': 'tableware', 'cat': 'animal', 'chair': None}
OPTICS = Optics(320, 240, 280.0, 280.0, 159.5, 119.5)
WORD = np.eye(4, dtype=np.float32)[:1]


def view_of(embedding, objectness=0.9, framing=0.5, pixels=80.0, descriptors=WORD):
    return View(embedding, quantized(descriptors.repeat(4, axis=0)), objectness, framing, pixels)


@dataclass(frozen=True, eq=False)
class Prop:
    """A box on the stage, as thin as a card unless it `is_solid`.

    The detector gives `looks` from the front and `back` from behind, and a closer look gives `close_up` if it differs.
    """

    looks: np.ndarray
    centre: tuple[float, float, float]
    width: float = 0.25
    close_up: np.ndarray | None = None
    back: np.ndarray | None = None
    is_solid: bool = False
    detected: bool = True
    is_person: bool = False
    track_id: int = 0

    def at(self, *centre):
        return replace(self, centre=centre)

    def corners(self):
        return self.centre + (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * self.width * (self.is_solid, 1, 1)

    def view_from(self, camera, box, *, is_close=False):
        is_behind = self.back is not None and camera[0, 3] > self.centre[0]
        looks = self.close_up if is_close and self.close_up is not None else self.back if is_behind else self.looks
        return replace(view_of(looks, pixels=float(box[3] - box[1])), person=float(self.is_person))


class ScriptedPerception(Perception):
    """The real store, SVMs and decision. Only what the models would see is scripted."""

    def __init__(self, folder, **settings):
        self.world, self._props, self._camera = World(), [], np.eye(4)
        background = Background(self.world.background.embeddings, np.zeros((1, 1, 4), np.float32))
        super().__init__(Settings(store=str(folder)).updated(settings), decision=DECISION,
                         backend=SimpleNamespace(model_id='scripted-1', background=background, kinship=0.5,
                                                 descriptors_per_view=4))
        for name, parent in PARENTS.items():
            if not self.store.find(name):
                self.teach(name, parent)

    def teach(self, name, parent=None):
        self._write(name, parent, self.world.photos(parent, name), (), ())

    def prop(self, kind, *centre, **options):
        """A clear case of its kind, unlike any other object of it."""
        embedding = unit(self.world.photos(PARENTS.get(kind, kind), kind, 2).sum(axis=0))
        return Prop(embedding, centre, **options)

    def frame(self, props, x=0.0, y=0.0, yaw=0.0, slip=(0, 0, 0), stamp=0):
        """An observation of the props and its detections. Localisation is off by `slip`."""
        base, shift = stage.base_pose(x, y, yaw), np.eye(4)
        self._camera, shift[:3, 3] = stage.camera_on(base), slip
        seen = Observation(*_render(props, self._camera, stamp), shift @ self._camera, shift @ base)
        self._props = [(one, box) for one in props if (box := _box(one, self._camera)) is not None]
        return seen, self.examine(seen.image).boxes

    def show(self, memory, props, times=1, **where):
        """Returns how many closer looks each frame took."""
        return [memory.observe(*self.frame(props, **where)) for _ in range(times)]

    def tour(self, memory, props, y=0.0, **where):
        for step in (-0.08, 0, 0.08):
            self.show(memory, props, y=y + step, **where)

    def examine(self, image, **_):
        return Examined([], [Detection(Verdict.BACKGROUND, None, None, 1.0, 0.9, tuple(box.tolist()), one.track_id,
                                       view=one.view_from(self._camera, box))
                             for one, box in self._props if one.detected])

    def read_window(self, image, window, boxes, turns=0):
        shown = [self._props[row] for row in iou(boxes, np.array([box for _, box in self._props])).argmax(axis=1)]
        return [Crop(one.view_from(self._camera, box, is_close=True), None if one.is_person else _texture(one.looks))
                for one, box in shown]

    def learn(self, name, images, *, parent=None, **_):
        """Adds the pictures, with the embedding of the first prop in view."""
        old = self.store.find(name)
        embeddings = np.vstack([*([old.arrays['embeddings']] if old else []), self._props[0][0].looks])
        examples = (*(old.examples if old else ()), *[Example('image', 'camera')] * len(images))
        pictures = (*(self.store.pictures(name) if old else ()), *(small_jpeg(image, 64) for image in images))
        category = self._write(name, old.parent if old else parent, embeddings, examples, pictures)
        return Lesson(category, len(images), 0, 0)

    def _write(self, name, parent, embeddings, examples, pictures):
        model = CategoryModel(Codebook(WORD, np.ones(1, np.float32), 0.05, 0.5, 0.9), embeddings)
        category = Category(name, parent, (), examples, 'scripted-1', model.to_arrays())
        self.store.write(category, pictures, replacing=self.store.find(name))
        return category


def _texture(looks):
    return (127 + 900 * looks[:DIMS // 2].reshape(4, 4, 3)).clip(0, 255).astype(np.uint8).repeat(8, 0).repeat(8, 1)


def _render(props, camera, stamp):
    """The first arguments of an Observation: the props before the stage's wall, and far walls elsewhere."""
    rays = (OPTICS.rays(cell_centres(OPTICS.height, OPTICS.width)) @ camera[:3, :3].T).astype(np.float32)
    rays[rays == 0] = 1e-9
    room = np.array([(-20, -200, -20), (stage.WALL_X, 200, 20)])
    depth = ((room - camera[:3, 3])[:, None] / rays).max(axis=0).min(axis=1)
    image = np.full((len(rays), 3), 200, np.uint8)
    for prop in props:
        reach = (prop.corners()[[0, -1]] - camera[:3, 3])[:, None] / rays
        entry, leaving = reach.min(axis=0).max(axis=1), reach.max(axis=0).min(axis=1)
        hit = (entry <= leaving) & (entry > 0) & (entry < depth)
        cells = ((camera[:3, 3] + entry[hit, None] * rays[hit] - prop.centre) / prop.width + 0.5) * 31
        image[hit], depth[hit] = _texture(prop.looks)[cells[:, 2].astype(int), cells[:, 1].astype(int)], entry[hit]
    shape = OPTICS.height, OPTICS.width
    return image.reshape(*shape, 3), stamp, OPTICS, depth.reshape(shape).astype(np.float32)


def _box(prop, camera):
    places = OPTICS.project(from_parent(camera, prop.corners()))
    box = np.r_[places.min(axis=0), places.max(axis=0)]
    is_inside = 0 < box.min() < box.max() < 1
    return (box * np.tile((OPTICS.width, OPTICS.height), 2)).astype(np.float32) if is_inside else None
