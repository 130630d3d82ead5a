"""A recording to a memory, as if the node had been running on the robot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.media.inputs import bag_name
from novelty_perception.memory.database import Database
from novelty_perception.memory.memory import Memory, stored_maps
from novelty_perception.memory.sources import Source, sources_in, sources_layer
from novelty_perception.progress import Progress
from novelty_perception.space.recording import Recording


@dataclass(frozen=True)
class MappedBag:
    """`frames`, `redundant_frames` and `skipped_frames` add up to `recorded_frames`."""

    map_id: str
    map_frame: str
    things: int
    recorded_frames: int
    frames: int  # that were examined
    redundant_frames: int  # that came too soon after one that was chosen, or from the same place
    skipped_frames: dict[str, int]  # by the reason why they could not be used
    recorded_seconds: float
    notes: tuple[str, ...]  # sentences for the user


def map_bag(perception: Perception, path: Path | str, *, topic: str | None = None, depth_topic: str | None = None,
            tf_topics: Sequence[str] = (), same_origin: bool = False, progress: Progress | None = None) -> MappedBag:
    """Add what a bag shows to the map `map_id`, or else to a new one named after it.

    Adding another recording to a map in odometry needs `same_origin`. Raises STORE_FAILED if the map cannot be saved.
    Unless it raises, `perception` is left on that map.
    """
    path, progress, given = Path(path), progress or Progress(), perception.settings
    recording = Recording(path, given, progress, topic=topic, depth_topic=depth_topic, tf_topics=tf_topics)
    settings = recording.settings.updated({'map_id': given.map_id or bag_name(path)})
    source = Source(recording.fingerprint, recording.topic, str(path.resolve()),
                    is_odometry=settings.map_frame != given.map_frame or 'odom' in settings.map_frame.lower())
    perception.configure(settings)
    try:
        with Memory(perception) as memory:
            target = _Target(memory, settings.map_id, settings.map_frame)
            additions = target.admit(source, is_named=bool(given.map_id), same_origin=same_origin)
            additions += [f'The map {map_id} also exists in the frame {frame!r}, and that is kept apart; choose '
                          'between them with --set map_frame.' for map_id, frame in stored_maps(perception.store.folder)
                          if map_id == settings.map_id and frame != settings.map_frame]
            frames = 0
            for frames, seen in enumerate(recording, 1):
                if frames == 1:  # a bag with no usable frame leaves no trace
                    target.record(source)
                progress.step('mapping', frames, len(recording))
                # The same recording is no new evidence, so it only renews the views and pictures of its keyframes.
                if not target.is_replay or memory.survey.has_keyframe_at(seen.camera_pose):
                    memory.observe(seen)
            memory.save()
            target.record(replace(source, is_finished=True))
            return MappedBag(
                settings.map_id, settings.map_frame, things=len(memory.inventory(pictures=False)),
                recorded_frames=recording.total, frames=frames, redundant_frames=recording.redundant,
                skipped_frames=recording.skipped.counts(), recorded_seconds=recording.seconds,
                notes=(*additions, *recording.notes(), *target.problems()))
    except BaseException as error:
        perception.configure(given)  # or else a second try would count as asking for this map
        if isinstance(error, NoveltyError) and error.code == ErrorCode.STORE_FAILED:
            raise NoveltyError(error.code, f'The map {settings.map_id} was not saved. {error}') from error
        raise


class _Target:
    """The stored map that a recording goes into."""

    def __init__(self, memory: Memory, map_id: str, map_frame: str) -> None:
        self._memory, self._map_id, self._map_frame = memory, map_id, map_frame
        self._own_warnings: set[str] = set()
        self.is_replay = False  # whether the admitted recording has been mapped to its end before

    def admit(self, source: Source, *, is_named: bool, same_origin: bool) -> list[str]:
        """A sentence if the map is not new. Raises INVALID_ARGUMENT if the recording may not share its origin."""
        with self._stored() as database:
            earlier = sources_in(database.layers())
        if not earlier and not len(self._memory):
            return []
        self.is_replay = any(one.is_same_as(source) and one.is_finished for one in earlier)
        if self.is_replay:
            return [f'The map {self._map_id} already holds this recording, so only its keyframes were read again.']
        if any(one.fingerprint == source.fingerprint for one in earlier):
            return [f'This recording was added to the map {self._map_id}, which it had gone into before.']
        held = ', '.join(dict.fromkeys(one.path for one in earlier)) or 'what was seen earlier'
        is_odometry = source.is_odometry or any(one.is_odometry for one in earlier)
        if is_odometry and not same_origin:
            raise NoveltyError(
                ErrorCode.INVALID_ARGUMENT, f'The map {self._map_id} holds {held}, in the frame {self._map_frame!r}, '
                'which begins anew each time the robot starts. Give --map a new name, or add --same-origin if that '
                'frame has stayed where it was.')
        if not (is_named or same_origin):
            raise NoveltyError(
                ErrorCode.INVALID_ARGUMENT, f'A map {self._map_id} already holds {held}. Give --map a new name, or '
                f'give it {self._map_id} to add this recording, if both were localised on the same map.')
        return [f'This recording was added to the map {self._map_id}, which already held {held}.']

    def record(self, source: Source) -> None:
        """Store it in place of any earlier attempt."""
        with self._stored() as database:
            earlier = sources_in(database.layers())
            others = [one for one in earlier if not one.is_same_as(source)]
            database.save_layers(sources_layer([*others, source]))
        self._own_warnings |= {one.unfinished_warning(self._map_id) for one in earlier if one.is_same_as(source)}

    def problems(self) -> list[str]:
        """The memory's, which may still call this recording unfinished, since it reads the sources only at times."""
        return [problem for problem in self._memory.problems() if problem not in self._own_warnings]

    @contextmanager
    def _stored(self) -> Iterator[Database]:
        """Raises STORE_FAILED if the memory has lost its file. A node would go on without, but a map would be lost."""
        with self._memory.held() as instance_map:
            if problem := instance_map.database.problem:
                raise NoveltyError(ErrorCode.STORE_FAILED, problem)
            yield instance_map.database
