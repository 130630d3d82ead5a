"""An instance as it goes to another robot, and the checks of one that arrives."""

import base64
import json
import re
import time
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet.versions import LARGEST_COUNT
from novelty_perception.media.files import decode_image
from novelty_perception.memory import existence, records
from novelty_perception.memory.database import MOST_PICTURES
from novelty_perception.memory.instances import Instance
from novelty_perception.models.contracts import Backend
from novelty_perception.models.siglip2_graph import DIM
from novelty_perception.names import MAX_KEY_BYTES
from novelty_perception.space.observation import FIRST_DATE
from novelty_perception.views import COLOUR_BINS

UID = re.compile('[0-9a-f]{16}')
MOST_LISTED = 1000  # merged uids, neighbours or denied names of one instance
_MOST_BYTES = 2**22
_MOST_VOXELS = 4096
_FARTHEST = 1e7  # metres from the map's origin; a UTM map's coordinates stay below it
_LONGEST = 100.0  # metres of a thing's side
_LARGEST_PICTURE = 2**20  # pixels
_LARGEST = 2.0**63  # of any other number


@dataclass(frozen=True)
class Picture:
    viewpoint: int
    quality: float
    jpeg: bytes
    taken: float  # seconds since 1970. It expires at the same time on every robot


@dataclass(frozen=True)
class Content:
    instance: Instance
    neighbours: list[str]  # the uids of the things at its place, which the sender holds to be other objects
    pictures: list[Picture]


def encode(content: Content) -> bytes:
    return json.dumps({
        'now': time.time(), 'state': records.state_of(content.instance), 'neighbours': content.neighbours,
        'arrays': base64.b64encode(records.arrays_of(content.instance)).decode(),
        'pictures': [[one.viewpoint, one.quality, base64.b64encode(one.jpeg).decode(), one.taken]
                     for one in content.pictures]}).encode()


def decode(data: bytes, backend: Backend) -> Content:
    """With its times on this robot's clock. Raises INVALID_ARGUMENT if it is unsound."""
    try:
        if len(data) <= _MOST_BYTES:
            parts = json.loads(data)
            content = Content(records.instance_from_row(0, parts['state'], 0, base64.b64decode(parts['arrays'])),
                              parts['neighbours'], [Picture(viewpoint, quality, base64.b64decode(jpeg), taken)
                                                    for viewpoint, quality, jpeg, taken in parts['pictures']])
            if _is_sound(content, backend) and _fits(parts['now'], (), _LARGEST):
                return _on_own_clock(content, parts['now'])
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        pass
    raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'It is damaged, or is no remembered thing.')


def _on_own_clock(content: Content, their_now: float) -> Content:
    """Each time keeps its age, however far apart the two clocks are."""
    now, instance = time.time(), content.instance

    def own(moment: float) -> float:
        return max(0.0, now - max(0.0, their_now - moment))

    is_date = instance.last_stamp >= FIRST_DATE * 10**9  # a simulation's clock is the same for all its robots
    return Content(replace(instance, first_time=own(instance.first_time), last_time=own(instance.last_time),
                           last_stamp=round(own(instance.last_stamp / 1e9) * 1e9) if is_date else instance.last_stamp),
                   content.neighbours, [replace(one, taken=own(one.taken)) for one in content.pictures])


def _is_sound(content: Content, backend: Backend) -> bool:
    instance = content.instance
    return (_has_sound_fields(instance) and _has_sound_place(instance) and _has_sound_view(instance, backend)
            and _has_sound_evidence(instance) and _are_texts(instance.denied_names)
            and all(_are_texts(uids) and all(map(UID.fullmatch, uids))
                    for uids in ([instance.uid], instance.merged_uids, content.neighbours))
            and all(uid > instance.uid for uid in instance.merged_uids)
            and len(content.pictures) <= MOST_PICTURES and all(map(_is_sound_picture, content.pictures)))


def _has_sound_fields(instance: Instance) -> bool:
    """Its plain numbers and texts."""
    checks = {'int': _is_count, 'float': lambda value: _fits(value, (), 1e12) and value >= 0,
              'str': lambda value: _are_texts([value])}
    return (all(checks[one.type](getattr(instance, one.name)) for one in fields(instance) if one.type in checks)
            and min(instance.weight, instance.best_weight) > 1e-12
            and max(instance.sightings, instance.namings, instance.version) <= LARGEST_COUNT)


def _has_sound_place(instance: Instance) -> bool:
    voxels = instance.voxels
    return bool(voxels and len(voxels.weights) <= _MOST_VOXELS and _fits(voxels.extent.centre, (3,), _FARTHEST)
                and _fits(voxels.extent.size, (3,), _LONGEST) and (voxels.extent.size >= 0).all()
                and _fits(voxels.offsets, (len(voxels.weights), 3), _LONGEST)
                and (voxels.weights > 0).all() and abs(voxels.weights.sum() - 1) < 0.01
                and (instance.goal is None or _fits(instance.goal, (4, 4), _FARTHEST)))


def _has_sound_view(instance: Instance, backend: Backend) -> bool:
    view, background = instance.view, backend.background
    return bool(_fits(view.embedding, background.embeddings.shape[1:], 1.01) and view.embedding.any()
                and view.descriptors.shape[1:] == background.descriptors.shape[2:]
                and len(view.descriptors) <= backend.descriptors_per_view
                and _fits([view.objectness, view.framing], (2,), 1.01) and view.objectness >= 0
                and _fits(view.pixels, (), _FARTHEST) and view.pixels > 0
                and all(part is None or _fits(part, (size,), 1.01)
                        for part, size in ((view.second_look, DIM), (view.colours, COLOUR_BINS))))


def _has_sound_evidence(instance: Instance) -> bool:
    odds = instance.existence
    return (len(odds.recent) <= existence.CONFIG.viewpoints and all(map(_is_count, odds.recent))
            and _fits(list(odds.recent.values()), (len(odds.recent),), _LARGEST)
            and _fits(odds.earlier, (), existence.CONFIG.surest + 0.01)
            and _is_count(odds.earlier_detections) and odds.earlier_detections <= LARGEST_COUNT)


def _is_sound_picture(picture: Picture) -> bool:
    try:
        decode_image(picture.jpeg, max_pixels=_LARGEST_PICTURE)
    except NoveltyError:
        return False
    return _is_count(picture.viewpoint) and _fits([picture.quality, picture.taken], (2,), 1e12) and picture.quality > 0


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < _LARGEST


def _are_texts(values: Any) -> bool:
    return (type(values) is list and len(values) <= MOST_LISTED
            and all(type(one) is str and len(one) <= MAX_KEY_BYTES and one.isprintable() for one in values))


def _fits(values: Any, shape: tuple[int, ...], largest: float) -> bool:
    array = np.asarray(values)
    return bool(array.shape == shape and array.dtype.kind in 'if' and (np.abs(array) < largest).all())
