"""Every setting, defined once. ROS parameters, `--set`, YAML files, checks and the reference all derive from here."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import reduce
from typing import Any
from urllib.parse import urlsplit

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import clean_name

Value = bool | int | float | str | tuple[str, ...]


def _setting(default: Value, description: str, **rules: Any) -> Any:
    return field(default=default, metadata={'description': description, **rules})


@dataclass(frozen=True)
class WebSettings:
    enabled: bool = _setting(True, 'Whether a name with no images may be learned from the web.')
    sources: tuple[str, ...] = _setting(
        ('commons', 'openverse'), 'Where to search. Only Openverse filters adult images, and Bing gives no licences.',
        choices=('commons', 'openverse', 'bing'))
    commons_url: str = _setting(
        'https://commons.wikimedia.org/w/api.php', 'The Wikimedia Commons API, or a mirror of it.', url=True)
    openverse_url: str = _setting(
        'https://api.openverse.org/v1/images/', 'The Openverse image search, or a mirror of it.', url=True)
    contact: str = _setting('', 'Your e-mail address or URL for the User-Agent header; Wikimedia asks for one.')
    images: int = _setting(40, 'How many images to download for a name.', bounds=(5, 200))
    min_images: int = _setting(8, 'Learning from the web fails if fewer good images remain.', bounds=(3, 200))
    timeout: float = _setting(60.0, 'Seconds allowed for searching and downloading one name.', bounds=(1.0, 600.0))


@dataclass(frozen=True)
class MemorySettings:
    look_rate: float = _setting(
        4.0, 'Most frames per second that the node gives its memory. 0 turns the memory off except while where_is '
        'searches.', bounds=(0.0, 100.0))
    max_things: int = _setting(
        25_000, 'Most things remembered on one map, named or not; each takes about 20 kB of RAM, and 30 kB of disk.',
        bounds=(10, 50_000))
    picture_hours: float = _setting(
        24.0, 'How long the pictures of unnamed things are kept.', bounds=(0.0, 8760.0))


@dataclass(frozen=True)
class FleetSettings:
    name: str = _setting(
        '', 'Robots with the same name here share categories, rejections and, on one map_id, their memory. Empty means '
        'that nothing is shared.', pattern='([A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*)?', read_only=True)
    domain: int = _setting(-1, "The DDS domain on which the fleet meets; -1 means the robot's own.", bounds=(-1, 232),
                           read_only=True)
    pictures: bool = _setting(False, 'Whether pictures from cameras and files go to the fleet too.', read_only=True)


@dataclass(frozen=True)
class Settings:
    store: str = _setting(
        '', 'Folder of learned categories. Empty means the default store, which begins with the starter set.',
        read_only=True)
    taxonomy: str = _setting('', 'YAML file of default parents for new categories. Empty means the built-in one.')
    features: str = _setting(
        'dinov2', "Feature back end. sift is the papers' own: it needs no download, and is far less accurate.",
        choices=('dinov2', 'sift'), read_only=True)
    model_dir: str = _setting(
        '', 'Folder that holds the models, for a robot with no network. Empty means download once.',
        read_only=True)
    language: str = _setting(
        'full', 'full also uses SigLIP 2, a download of 1.5 GB, for second looks and any phrase. light has only the '
        'shipped vocabulary, and off judges by photos alone.', choices=('full', 'light', 'off'), read_only=True)
    names: tuple[str, ...] = _setting((), 'Things that are also reported by name alone, as Known.')
    provider: str = _setting(
        'CPUExecutionProvider', 'ONNX Runtime execution provider, such as CUDAExecutionProvider.', read_only=True)
    preset: str = _setting('balanced', 'How much work a frame gets: more finds more, and takes longer.',
                           choices=('fast', 'balanced', 'accurate'))
    threads: int = _setting(2, 'Threads of inference, frames and learning together.', bounds=(1, 64))
    scheme: str = _setting('b-svms/flat', 'How the SVMs are arranged, after Coppi et al.',
                           choices=('b-svms/flat', 'b-svms', 'oc-svms', 'b/oc-svms', 'flat'))
    thresholds: str = _setting(
        'calibrated', "Where the SVMs draw the line: calibrated on held-out examples, or as in Coppi et al.'s paper.",
        choices=('calibrated', 'paper'))
    reject_background: bool = _setting(
        True, 'Turn it off when every image belongs to some parent, as with kinds of place; none is then Background.')
    sensitivity: float = _setting(
        0.5, 'Higher calls more objects Unknown and fewer Known; lower does the reverse.', bounds=(0.0, 1.0))
    camera_rotation: str = _setting(
        'auto', 'Degrees clockwise that turn a frame upright, for a camera on its side or upside down. auto reads them '
        "from the camera's pose, where the map's z is up. Boxes stay in the frame's own pixels.",
        choices=('auto', '0', '90', '180', '270'))
    max_rate: float = _setting(40.0, 'Most results that the node publishes per second; 0 means no limit.',
                               bounds=(0.0, 1000.0))
    look_rate: float = _setting(
        3.0, 'Most passes of the backbone per second while the picture changes; objects are tracked in between.',
        bounds=(1.5, 100.0))
    map_frame: str = _setting('map', 'The fixed frame of all positions. For a camera that never moves, give its own.')
    base_frame: str = _setting('base_link', "The robot's frame, in whose poses navigation goals are given.")
    approach_distance: float = _setting(0.7, 'Metres between an approach pose and its object.', bounds=(0.1, 10.0))
    robot_radius: float = _setting(0.3, 'Metres of free floor that an approach pose needs around it.',
                                   bounds=(0.05, 3.0))
    camera_axes: str = _setting(
        'auto', "Whether the image's frame_id is an optical frame (z forward) or a body frame (x forward).",
        choices=('auto', 'optical', 'body'))
    map_id: str = _setting(
        '', 'Your name for this map, under which the memory is kept across restarts. Empty means this run only.')
    autostart: bool = _setting(True, 'Whether the node configures and activates itself.', read_only=True)
    memory: MemorySettings = field(default_factory=MemorySettings)
    fleet: FleetSettings = field(default_factory=FleetSettings)
    web: WebSettings = field(default_factory=WebSettings)

    def __post_init__(self) -> None:
        for spec in SPECS.values():
            spec.check(self.get(spec.key))
        object.__setattr__(self, 'names',
                           tuple(map(clean_name, SPECS['names'].check(self.names))))  # type: ignore[arg-type]

    def get(self, key: str) -> Value:
        """The value of a dotted key such as `web.enabled`."""
        value: Any = reduce(getattr, key.split('.'), self)
        return value  # type: ignore[no-any-return]

    def updated(self, values: Mapping[str, object]) -> Settings:
        """A copy with these dotted keys changed. Raises INVALID_SETTING for a wrong key, type or range."""
        checked: dict[str, Any] = {key: spec_for(key).check(value) for key, value in values.items()}
        for key in [key for key in checked if '.' in key]:
            group, name = key.split('.')
            checked[group] = replace(checked.get(group, getattr(self, group)), **{name: checked.pop(key)})
        return replace(self, **checked)


@dataclass(frozen=True)
class Spec:
    """One setting's definition. Its type is that of its default."""

    key: str
    default: Value
    description: str
    bounds: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None
    url: bool = False
    pattern: str = ''  # for a part of a ROS name
    read_only: bool = False  # fixed once the node is configured

    def check(self, value: object) -> Value:
        """`value` in this setting's own type, or INVALID_SETTING."""
        typed = self._typed(value)
        if self.bounds and isinstance(typed, int | float) and not self.bounds[0] <= typed <= self.bounds[1]:
            raise self._refusal(f'from {self.bounds[0]} to {self.bounds[1]}', value)
        for item in typed if isinstance(typed, tuple) else (typed,):
            if self.choices and item not in self.choices:
                raise self._refusal('one of ' + ', '.join(self.choices), item)
        if self.pattern and not re.fullmatch(self.pattern, str(typed)):
            raise self._refusal('a letter followed by letters, digits and single underscores', value)
        if self.url and not _is_web_address(str(typed)):
            raise self._refusal('an http or https address', value)
        return typed

    def _typed(self, value: object) -> Value:
        if isinstance(self.default, tuple):
            if isinstance(value, str) and not self.choices:
                return tuple(filter(None, map(str.strip, value.split(','))))
            if isinstance(value, list | tuple) and (value or not self.default) and all(
                    isinstance(item, str) for item in value):
                return tuple(value)
            raise self._refusal('a list of one or more words', value)
        if self.choices and type(value) is int:
            return str(value)
        if value is False and 'off' in (self.choices or ()):  # as YAML reads a bare off
            return 'off'
        if isinstance(self.default, float) and type(value) is int:
            return float(value)
        if isinstance(value, bool | int | float | str) and type(value) is type(self.default):
            return value
        kinds = {bool: 'true or false', int: 'a whole number', float: 'a number', str: 'text'}
        raise self._refusal(kinds[type(self.default)], value)

    def _refusal(self, expected: str, value: object) -> NoveltyError:
        return NoveltyError(ErrorCode.INVALID_SETTING, f'The setting {self.key} must be {expected}, not {value!r}.')


def _is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ('http', 'https') and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _specs(group: Any, prefix: str = '') -> Iterator[Spec]:
    for entry in fields(group):
        if is_dataclass(entry.default_factory):
            yield from _specs(entry.default_factory, f'{entry.name}.')
        else:
            default: Any = entry.default
            yield Spec(prefix + entry.name, default, **entry.metadata)


SPECS: Mapping[str, Spec] = {spec.key: spec for spec in _specs(Settings)}


def spec_for(key: str) -> Spec:
    """The definition of `key`; the error for an unknown key names the nearest right one."""
    if key not in SPECS:
        nearest = difflib.get_close_matches(key.lower(), SPECS, n=1, cutoff=0)[0]
        raise NoveltyError(ErrorCode.INVALID_SETTING, f'There is no setting {key!r}; the nearest is {nearest}.')
    return SPECS[key]
