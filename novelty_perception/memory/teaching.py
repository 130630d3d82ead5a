"""What a user tells the memory of one of its things: what it is, or what it is not."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.detection.crops import box_in_picture
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.files import decode_image
from novelty_perception.memory import existence
from novelty_perception.memory.database import MOST_PICTURES
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.memory.listing import look_alikes
from novelty_perception.names import name_key, original_name
from novelty_perception.progress import Progress
from novelty_perception.results import Lesson
from novelty_perception.store.rejections import Rejections

Held = Callable[..., AbstractContextManager[InstanceMap]]  # `Memory.held`

_MOST_TAUGHT = 4 * MOST_PICTURES


def name_object(held: Held, perception: Perception, rejections: Rejections, id: int, name: str, *, parent: str | None,
                instance: bool, progress: Progress | None, share_threads: bool) -> Lesson:
    """As `Memory.name_object`. The map is free while the lesson runs."""
    old = perception.store.find(name)
    with held(writes=False) as instance_map:
        named, *_ = group = _group_of(instance_map, id)
        kind = None if old else instance_map.labeller.kind_for(name, instance_map.likeliest_labels([named])[0])
        instance = instance or bool(old.instance if old else kind and parent in (None, kind))
        group = [named] if instance else group
        views = sorted((view for one in group for view in instance_map.database.views(one.id)),
                       key=lambda view: -view[1])[:_MOST_TAUGHT]
    if not views:
        raise NoveltyError(ErrorCode.TOO_FEW_IMAGES, f'No picture of object {id} is kept, because they expired or '
                           'may have shown a person; let the camera see it again, from nearer.')
    images = [decode_image(jpeg) for *_, jpeg in views]
    lesson = perception.learn(
        name, images, parent=parent or (kind if instance else None), mode='add', one_thing=True, instance=instance,
        boxes=[tuple(box_in_picture(image)) for image in images if instance], progress=progress,
        share_threads=share_threads)
    category = lesson.category
    from_camera = perception.store.camera_digests(category.name)
    with held() as instance_map:
        for key in instance_map.labeller.keys_of(category.name):
            rejections.withdraw(key, _directions(group), instance_map.labeller.similarity.same)
        for own in filter(None, (instance_map.find(one.id) for one in group)):
            own.set_given_name(name_key(category.name), ''.join(from_camera[-1:]))
            instance_map.database.save(own)
    return lesson


def reject(held: Held, perception: Perception, rejections: Rejections, id: int, name: str | None) -> str:
    """As `Memory.reject`."""
    question = perception.answerable(name) if name else None
    sought = question and (question.name.label if question.name else perception.store.get(
        question.categories[0] if len(question.categories) == 1 else question.subject).name)
    with held() as instance_map:
        group = _group_of(instance_map, id)
        category = sought or instance_map.likeliest_labels(group[:1])[0].category
        if category is None:
            raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'Object {id} has no category; say what it is not.')
        key = name_key(original_name(category))
        rejections.add(key, _directions(group))
        for instance in group:
            if instance.given_name in instance_map.labeller.keys_of(category):
                instance.set_given_name('', '')
        for instance in (*group, *_parts(instance_map, group[0])):  # or else a part would be the next answer
            instance.denied_names = sorted({*instance.denied_names, key})
            instance_map.database.save(instance)
    return category


def _group_of(instance_map: InstanceMap, id: int) -> list[Instance]:
    """The instance with this id, and then the others that an unfamiliar thing with this id stood for."""
    instance = instance_map.find(id)
    if instance is None:
        raise NoveltyError(ErrorCode.UNKNOWN_OBJECT, f'No object {id} is in the memory; ask again for fresh ids.')
    groups = [] if instance_map.labels([instance])[0].category else look_alikes(instance_map)
    return [instance, *(one for group in groups if instance in group for one in group if one is not instance)]


def _parts(instance_map: InstanceMap, whole: Instance) -> list[Instance]:
    """The much smaller instances that touch its box and resemble it."""
    if not (extent := whole.extent):
        return []
    rows = instance_map.index.within(extent.centre - extent.size / 2 - existence.CONFIG.drift,
                                     extent.centre + extent.size / 2 + existence.CONFIG.drift)
    smaller = [instance_map.instances[id] for id in rows['id'][2 * rows['size'].max(axis=1) < extent.length].tolist()]
    least = instance_map.labeller.similarity.remote
    return [one for one in smaller if one.view.direction @ whole.view.direction >= least]


def _directions(group: list[Instance]) -> np.ndarray:
    return np.array([one.view.direction for one in group])
