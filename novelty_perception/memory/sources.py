"""Which recordings went into a map, and whether each was mapped to its end. It is kept as one of the map's layers."""

import json
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

_LAYER = 'sources'


@dataclass(frozen=True)
class Source:
    fingerprint: str  # of the recording, under whatever name it is
    topic: str  # of the camera
    path: str
    is_odometry: bool  # whether the map's frame began where this recording's robot was started
    is_finished: bool = False

    def is_same_as(self, other: 'Source') -> bool:
        return (self.fingerprint, self.topic) == (other.fingerprint, other.topic)

    def unfinished_warning(self, map_id: str) -> str:
        command = shlex.join(['novelty', 'map', self.path, '--map', map_id])
        return (f'The map {map_id} is unfinished, so things may be missing: mapping its bag was interrupted, or '
                f'is still running. `{command}` finishes it.')


def sources_in(layers: Mapping[str, bytes]) -> list[Source]:
    return [Source(**fields) for fields in json.loads(layers.get(_LAYER, b'[]'))]


def sources_layer(sources: Iterable[Source]) -> dict[str, bytes]:
    return {_LAYER: json.dumps([asdict(source) for source in sources]).encode()}


def unfinished_warnings(layers: Mapping[str, bytes], map_id: str) -> list[str]:
    return [source.unfinished_warning(map_id) for source in sources_in(layers) if not source.is_finished]
