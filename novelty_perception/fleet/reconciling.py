"""Two records of one instance. What was seen comes from the later one, so nothing counts twice; corrections add up."""

import math
import time
from dataclasses import replace

from novelty_perception.fleet.versions import LARGEST_COUNT, Version
from novelty_perception.memory import existence
from novelty_perception.memory.existence import Existence
from novelty_perception.memory.instances import Instance
from novelty_perception.store.category_file import digest_of

_PLACE, _TIME = 0.1, 120.0  # metres and seconds: a smaller change is no news
_SEEN, _GONE, _NAMED = 'seen', 'gone', 'named'
_HALF = 8  # characters of a version's digest for what was seen; the rest is for the corrections


def is_shareable(instance: Instance) -> bool:
    """Whether it has a place, and is more than a guess from one view. Once it is shared, it stays so."""
    return bool(instance.voxels and (instance.version or instance.is_confirmed or instance.given_name
                                     or (instance.is_there and instance.known_as)))


def has_news(instance: Instance) -> bool:
    return not instance.version or instance.shared_state != _state_digest(instance)


def advance(instance: Instance) -> None:
    """Give it a new version, by a hybrid logical clock.

    That is the time of the change, but always more than the version before. So a change that was made in knowledge of
    another is the later one, whatever the two robots' clocks say.
    """
    moment = instance.last_time if instance.is_there else time.time()
    instance.version = min(max(instance.version + 1, int(moment)), LARGEST_COUNT)
    instance.shared_state = _state_digest(instance)
    instance.version_digest = instance.shared_state[:_HALF]


def version_of(instance: Instance) -> Version:
    corrections = digest_of(repr((_naming(instance), instance.denied_names, instance.merged_uids)).encode())
    return Version(instance.version_digest + corrections[:_HALF], changes={
        _SEEN if instance.is_there else _GONE: instance.version, _NAMED: int(bool(instance.given_name))})


def last_word(instance: Instance) -> Version:
    """The version that says that it is gone, for when its record is no longer kept."""
    return Version(instance.version_digest, changes={_GONE: instance.version})


def order_of(version: Version) -> tuple[int, str]:
    """Of what was seen. The later version has the greater."""
    return max(version.changes.get(_SEEN, 0), version.changes.get(_GONE, 0)), version.digest[:_HALF]


def is_gone(version: Version) -> bool:
    return _GONE in version.changes


def is_named(version: Version) -> bool:
    return bool(version.changes.get(_NAMED))


def adds_to(theirs: Version, ours: Version) -> bool:
    """Whether their record may hold something that ours lacks."""
    return order_of(theirs) > order_of(ours) or theirs.digest[_HALF:] not in ('', ours.digest[_HALF:])


def are_named_apart(first: Instance, second: Instance) -> bool:
    """Two things that users have named differently stay two, even if a robot has merged them."""
    return first.uid != second.uid and len({first.given_name, second.given_name} - {''}) > 1


def joined(own: Instance, other: Instance) -> Instance:
    """It keeps the id of `own`. The order in which records are joined makes no difference."""
    seen = max((own, other), key=lambda one: (one.version, one.version_digest))
    named = max((own, other), key=_naming)
    uid, *merged_uids = sorted({own.uid, other.uid, *own.merged_uids, *other.merged_uids})
    result = replace(seen, id=own.id, uid=uid, merged_uids=merged_uids, given_name=named.given_name,
                     given_with=named.given_with, namings=named.namings,
                     denied_names=sorted({*own.denied_names, *other.denied_names}),
                     first_time=min(own.first_time, other.first_time), look_quality=own.look_quality,
                     known_as=own.known_as, keeps_pictures=own.keeps_pictures)
    if seen.view.second_look is None:  # that robot may run without SigLIP 2
        result.view, result.look_weight = replace(seen.view, second_look=own.view.second_look), own.look_weight
    return taken_in(result)


def found_gone(own: Instance, theirs: Version) -> Instance:
    """After a peer's `last_word`."""
    version, version_digest = order_of(theirs)
    return taken_in(replace(own, existence=Existence({}, -existence.CONFIG.surest, own.existence.detections),
                            version=version, version_digest=version_digest))


def taken_in(instance: Instance) -> Instance:
    """The same, with nothing to tell the fleet."""
    instance.shared_state = _state_digest(instance)
    return instance


def _naming(instance: Instance) -> tuple[int, str, str]:
    return instance.namings, instance.given_name, instance.given_with


def _state_digest(instance: Instance) -> str:
    """It is coarse, so that a robot that goes on looking at a thing does not send it on every frame."""
    box = (*instance.extent.centre.tolist(), *instance.extent.size.tolist()) if instance.extent else ()
    return digest_of(repr((
        [round(metres / _PLACE) for metres in box], instance.last_time // _TIME, math.frexp(instance.weight)[1],
        instance.is_there, instance.is_confirmed, instance.view.second_look is None, instance.merged_uids)).encode())
