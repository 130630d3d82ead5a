"""Recognition with scripted scores, and a memory that sees scripted scenes: the logic, with no model in it."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.boxes import iou
from novelty_perception.category import Category, Example
from novelty_perception.detection.crops import Crop
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.models.contracts import Background
from novelty_perception.recognition.category_model import CategoryModel
from novelty_perception.recognition.codebook import Codebook
from novelty_perception.recognition.decision import DecisionModel
from novelty_perception.results import Detection, Lesson, Verdict
from novelty_perception.settings import Settings
from novelty_perception.space.poses import from_parent
from novelty_perception.vectors import unit
from novelty_perception.views import View, quantized
from support import stage
from support.embeddings import DIMS, World

WEIGHTS = {'evidence': 4.0, 'lag': -2.0, 'objectness': 2.0, 'bias': 3.0}
DECISION = DecisionModel('', {'photos': WEIGHTS, 'unknown': {'margin': 2.0, 'objectness': 3.0, 'bias': 2.0}},
                         allowance=0.3)
PARENTS = {'mug': 'tableware', 'bowl': 'tableware', 'cat': 'animal', 'chair': None}
WORD = np.eye(4, dtype=np.float32)[:1]


def view_of(embedding, objectness=0.9, framing=0.5, pixels=80.0, descriptors=WORD):
    return View(embedding, quantized(descriptors.repeat(4, axis=0)), objectness, framing, pixels)


@dataclass(frozen=True, eq=False)
class Prop:
    """An object on the stage. The detector gives `looks`, and a crop gives `close_up` if that differs."""

    looks: np.ndarray
    centre: tuple[float, float, float]
    width: float = 0.25
    close_up: np.ndarray | None = None
    detected: bool = True
    is_person: bool = False
    track_id: int = 0

    def at(self, *centre):
        return replace(self, centre=centre)


class ScriptedPerception(Perception):
    """The real store, SVMs and decision. Only what the models would see is scripted."""

    def __init__(self, folder, **settings):
        self.world, self.crops_read, self._props = World(), 0, []
        background = Background(self.world.background.embeddings, np.zeros((1, 1, 4), np.float32))
        super().__init__(Settings(store=str(folder)).updated(settings), decision=DECISION,
                         backend=SimpleNamespace(model_id='scripted-1', background=background, kinship=0.5,
                                                 descriptors_per_view=4))
        self._wall = self.world.clutter(1)[0]
        for name, parent in PARENTS.items():
            if not self.store.find(name):
                self.teach(name, parent)

    def teach(self, name, parent=None):
        self._write(name, parent, self.world.photos(parent, name), (), ())

    def prop(self, kind, *centre, **options):
        """A clear case of its kind, unlike any other object of it."""
        embedding = unit(self.world.photos(PARENTS.get(kind, kind), kind, 2).sum(axis=0))
        return Prop(embedding, centre, **options)

    def frame(self, props, x=0.0, y=0.0, slip=(0, 0, 0), stamp=0):
        """An observation of the props and its detections. Localisation is off by `slip`."""
        cards = [stage.Card(_texture(one.looks), one.centre, one.width) for one in props]
        seen = stage.observation(cards, x, y, stamp=stamp)
        self._props = [(one, box) for one in props if (box := _box(one, seen)) is not None]
        shift = np.eye(4)
        shift[:3, 3] = slip
        return replace(seen, camera_pose=shift @ seen.camera_pose, base_pose=shift @ seen.base_pose), [
            Detection(Verdict.BACKGROUND, None, None, 1.0, 0.9, tuple(box.tolist()), one.track_id,
                      view=view_of(one.looks, pixels=float(box[2] - box[0])))
            for one, box in self._props if one.detected]

    def show(self, memory, props, times=1, **where):
        """Returns how many crops each frame took."""
        return [memory.observe(*self.frame(props, **where)) for _ in range(times)]

    def tour(self, memory, props, y=0.0, **where):
        for step in (-0.08, 0, 0.08):
            self.show(memory, props, y=y + step, **where)

    def read_crop(self, image, box, seen=None, turns=0, sought=None):
        self.crops_read += 1
        for one, own in self._props:
            if iou(own[None], box[None])[0, 0] > 0.2:
                view = view_of(one.looks if one.close_up is None else one.close_up, pixels=float(own[2] - own[0]))
                return Crop(own, view, one.is_person, None if one.is_person else _texture(one.looks))
        return Crop(box, view_of(self._wall, objectness=0.05), False, None)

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


def _box(prop, observation):
    corners = np.array(prop.centre) + np.array([[0, 1, 1], [0, -1, -1]]) * prop.width / 2
    box = observation.optics.project(from_parent(observation.camera_pose, corners)).ravel()
    inside = (box > 0).all() and (box < 1).all()
    return (box * np.tile(observation.image.shape[1::-1], 2)).astype(np.float32) if inside else None
