"""A map's instances, as a collection for a fleet."""

import base64
import json
import time
from dataclasses import replace
from typing import Any

import numpy as np

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.fleet.stored import digest_of
from novelty_perception.media.files import decode_image
from novelty_perception.memory import Memory, instances, records
from novelty_perception.memory.instance_map import InstanceMap
from novelty_perception.memory.instances import Instance
from novelty_perception.models.siglip2_graph import DIM
from novelty_perception.views import COLOUR_BINS

_PLACE, _TIME = 0.1, 120.0  # metres and seconds: a smaller change is no news
_FARTHEST = 1e7  # metres from the map's origin; a UTM map's coordinates stay below it
_LARGEST_PICTURE = 2**20  # pixels


class Instances:
    """Those that are confirmed and placed."""

    def __init__(self, perception: Perception, memory: Memory) -> None:
        self._perception, self._memory = perception, memory

    @property
    def scope(self) -> str:
        settings = self._perception.settings
        return json.dumps(['instance', settings.map_id, settings.map_frame, self._perception.backend().model_id])

    def digests(self) -> dict[str, str | None]:
        with self._memory.held(writes=False) as instance_map:
            if instance_map.database.problem:
                raise NoveltyError(ErrorCode.STORE_FAILED, instance_map.database.problem)
            return dict.fromkeys(instance_map.let_go) | {
                one.uid: _digest(one) for one in instance_map.instances.values()
                if one.extent and one.hits >= instances.CONFIG.confirmed_hits}

    def read(self, key: str) -> bytes:
        with self._memory.held(writes=False) as instance_map:
            if (instance := _find(instance_map, key)) is None:
                raise NoveltyError(ErrorCode.BUSY, 'It was forgotten just now.')
            views = []
            for one in filter(None, (*instance.views.each, instance.steady_view)):
                picture = instance_map.database.pictures([one]) if self._perception.settings.fleet.pictures else []
                views.append([records.view_state(one, is_steady=one is instance.steady_view), *(
                    base64.b64encode(blob).decode() for blob in (*records.view_blobs(one.view), b''.join(picture)))])
            return json.dumps([records.instance_state(instance), views]).encode()

    def write(self, key: str, content: bytes, *, keep_own: bool) -> None:
        """A thing's views only add up, so its own are kept in any case."""
        theirs = self._checked(key, content)
        with self._memory.held() as instance_map:
            instance = _find(instance_map, key)
            if instance:
                is_newer = not keep_own or theirs.last_time > instance.last_time
                instance.absorb(theirs, take_place=is_newer)
                if not keep_own:
                    instance.misses, instance.given_name = theirs.misses, theirs.given_name
            instance_map.database.save(instance or theirs)
            instance_map.refresh()
            instance_map.prune(self._perception.settings.memory.max_things)

    def delete(self, key: str) -> None:
        with self._memory.held() as instance_map:
            instance_map.database.delete([one.id for one in [_find(instance_map, key)] if one])

    def _checked(self, key: str, content: bytes) -> Instance:
        try:
            state, rows = json.loads(content)
            views = []
            for text, *blobs in rows[:instances.CONFIG.most_views + 1]:
                embedding, descriptors, picture = map(base64.b64decode, blobs)
                if picture:
                    decode_image(picture, max_pixels=_LARGEST_PICTURE)
                stored, is_steady = records.view_from_row(0, text, embedding, descriptors, bool(picture))
                views.append((replace(stored, new_picture=picture, is_saved=False), is_steady))
            instance = records.instance_from_row(0, state, 0, views)
            if instance.uid == key and self._is_sound(instance):
                now = time.time()  # a peer's clock may run ahead
                return replace(instance, distinct_from=[], first_time=min(instance.first_time, now),
                               last_time=min(instance.last_time, now))
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            pass
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, 'It is damaged, or is no remembered thing.')

    def _is_sound(self, instance: Instance) -> bool:
        background, extent = self._perception.backend().background, instance.extent
        counts = instance.hits, instance.crops, instance.misses, instance.last_stamp
        names = instance.given_name, instance.given_with, instance.known_as, *instance.denied_names
        return bool(
            extent and _fits([extent.centre, extent.size], (2, 3), _FARTHEST) and (extent.size >= 0).all()
            and all(type(count) is int and 0 <= count < 2**31 * limit
                    for count, limit in zip(counts, (1, 1, 1, 10**9), strict=True))
            and _fits([instance.certainty, instance.first_time, instance.last_time], (3,), 1e11)
            and instance.certainty >= 0
            and type(instance.denied_names) is list and all(type(name) is str and len(name) < 256 for name in names)
            and all(_fits(one.view.embedding, background.embeddings.shape[1:], 1.01)
                    and one.view.descriptors.shape[1:] == background.descriptors.shape[2:]
                    and len(one.view.descriptors) <= self._perception.backend().descriptors_per_view
                    and _fits([one.view.objectness, one.view.framing], (2,), 1.01) and one.view.objectness >= 0
                    and 0 < one.view.pixels < _FARTHEST
                    and all(part is None or _fits(part, shape, _FARTHEST) for part, shape in (
                        (one.view.second_look, (DIM,)), (one.view.colours, (COLOUR_BINS,)), (one.camera, (3,)),
                        (one.base_pose, (4, 4))))
                    for one in filter(None, (*instance.views.each, instance.steady_view))))


def _fits(values: Any, shape: tuple[int, ...], largest: float) -> bool:
    array = np.asarray(values)
    return bool(array.shape == shape and array.dtype.kind in 'if' and (np.abs(array) < largest).all())


def _find(instance_map: InstanceMap, uid: str) -> Instance | None:
    return next((one for one in instance_map.instances.values() if one.uid == uid), None)


def _digest(instance: Instance) -> str:
    assert instance.extent
    return digest_of(repr((
        [round(value / _PLACE) for value in instance.extent.centre.tolist()], instance.last_time // _TIME,
        instance.is_faded, instance.given_name, instance.denied_names, instance.steady_view is None,
        sorted((round(one.view.pixels), one.view.second_look is None) for one in instance.views.each))).encode())
