"""One category to and from the bytes of its file. Whatever is read is treated as untrusted."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import safetensors.numpy

from novelty_perception.category import Category, Credit, DropReason, Example, Origin
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.names import clean_name, format_1_key, name_key

FORMAT = 2
SUFFIX = '.category'
MAX_EXAMPLES = 2000
MAX_ALIASES = 32
MAX_FILE_BYTES = 256 * 2**20
_MAX_DESCRIPTION_BYTES = 8 * 2**20

DESCRIPTION = 'category.json'
_ARRAYS = 'arrays.safetensors'
_JPEG_START = b'\xff\xd8\xff'


def file_name(name: str) -> str:
    return name_key(name) + SUFFIX


def file_names(name: str) -> tuple[str, str]:
    """The name of the category's file, and the one that releases up to 0.2 gave it. Mostly they are the same."""
    return file_name(name), format_1_key(name) + SUFFIX


def encode(category: Category, pictures: Sequence[bytes]) -> bytes:
    """The file's bytes, which depend on nothing but the arguments. An empty picture is one that was left out."""
    if len(pictures) != len(category.examples) or not all(map(_is_picture, pictures)):
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{category.name!r} needs one JPEG picture for each example.')
    if len(category.examples) > MAX_EXAMPLES or len(category.aliases) > MAX_ALIASES:
        raise NoveltyError(
            ErrorCode.INVALID_ARGUMENT,
            f'{category.name!r} is past the limit of {MAX_EXAMPLES} examples and {MAX_ALIASES} aliases.')
    members = {DESCRIPTION: _description(category), _ARRAYS: _arrays(category)}
    members |= {_picture_name(index): picture for index, picture in enumerate(pictures)}
    data = pack(members)
    if len(data) > MAX_FILE_BYTES or len(members[DESCRIPTION]) > _MAX_DESCRIPTION_BYTES:
        raise NoveltyError(
            ErrorCode.INVALID_ARGUMENT, f'{category.name!r} is too large to store; learn it from fewer images.')
    return data


def same_content(first: Category, second: Category) -> bool:
    return first is second or content_digest(first) == content_digest(second)


def content_digest(category: Category) -> str:
    """The same with its pictures and without them. Fleets keep it in their ledgers, so it never changes."""
    examples = tuple(replace(example, digest='') for example in category.examples)
    return digest_of(encode(replace(category, examples=examples), [b''] * len(examples)))


def picture_digests(category: Category, pictures: Sequence[bytes]) -> list[str]:
    """One for each example, also where its picture was left out; empty if it never had one."""
    return [digest_of(picture) if picture else example.digest
            for example, picture in zip(category.examples, pictures, strict=True)]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def pack(members: Mapping[str, bytes]) -> bytes:
    """A zip archive with no clock time and no compressor in it, so that equal content gives equal bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, 'w') as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content)
    return buffer.getvalue()


@contextmanager
def opened(source: Path | bytes, label: str, max_bytes: int = MAX_FILE_BYTES) -> Iterator[zipfile.ZipFile]:
    """Open an archive. Any failure inside the block becomes INVALID_CATEGORY_FILE, naming `label`."""
    try:
        if isinstance(source, Path) and source.stat().st_size > max_bytes:
            raise _too_large(label, max_bytes)
        with zipfile.ZipFile(source if isinstance(source, Path) else io.BytesIO(source)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise _too_large(label, max_bytes)
            yield archive
    except NoveltyError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise invalid_file(f'{label} cannot be read: {error.strerror}.') from error
    except Exception as error:  # zipfile, json and safetensors each have many ways to fail on damaged data
        raise invalid_file(f'{label} is damaged or is not a category file.') from error


def read_member(archive: zipfile.ZipFile, name: str, max_bytes: int | None = None) -> bytes:
    """A member's bytes, never unpacking more than it declares."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError('zipfile cannot bound what the other methods unpack')
    if max_bytes is not None and member.file_size > max_bytes:
        raise ValueError('member too large')
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def read_category(source: Path | bytes, label: str) -> Category:
    """The category, without reading its pictures."""
    with opened(source, label) as archive:
        return _category(archive, label)


def read_with_pictures(source: Path | bytes, label: str) -> tuple[Category, tuple[bytes, ...]]:
    with opened(source, label) as archive:
        category = _category(archive, label)
        pictures = tuple(read_member(archive, _picture_name(index)) for index in range(len(category.examples)))
        if not all(map(_is_picture, pictures)):
            raise ValueError('a picture is not a JPEG')
        return category, pictures


def invalid_file(message: str) -> NoveltyError:
    return NoveltyError(ErrorCode.INVALID_CATEGORY_FILE, message)


def _too_large(label: str, max_bytes: int) -> NoveltyError:
    return invalid_file(f'{label} is larger than the limit of {max_bytes // 2**20} MB.')


def _picture_name(index: int) -> str:
    return f'pictures/{index:04}.jpg'


def _is_picture(data: bytes) -> bool:
    return not data or data.startswith(_JPEG_START)


def _description(category: Category) -> bytes:
    """In format 1 unless it needs more, so that equal categories keep equal bytes from release to release."""
    examples = [{key: value for key, value in asdict(example).items() if key not in ('box', 'digest') or value}
                for example in category.examples]
    more = {key: getattr(category, key) for key in ('instance', 'threshold')
            if getattr(category, key) != getattr(Category, key)}
    is_plain = not (more or any(one.box or one.dropped == DropReason.COUNTER for one in category.examples))
    return json.dumps({
        'format': 1 if is_plain else FORMAT,
        'name': clean_name(category.name),
        'parent': None if category.parent is None else clean_name(category.parent),
        'aliases': [clean_name(alias) for alias in category.aliases],
        'model_id': category.model_id,
        'examples': examples,
        **more,
    }, indent=1).encode()


def _arrays(category: Category) -> bytes:
    arrays = {name: np.asarray(array, order='C') for name, array in sorted(category.arrays.items())}
    if any(array.dtype.kind not in 'biuf' for array in arrays.values()):
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f'{category.name!r} holds an array that is not numeric.')
    return safetensors.numpy.save(arrays)


def _category(archive: zipfile.ZipFile, label: str) -> Category:
    description = json.loads(read_member(archive, DESCRIPTION, _MAX_DESCRIPTION_BYTES))
    version = description['format']
    if type(version) is not int or version < 1:
        raise ValueError('no format version')
    if version > FORMAT:
        raise invalid_file(f'{label} has format {version} and this version reads up to {FORMAT}; '
                           'upgrade novelty_perception to use it.')
    arrays = dict(sorted(safetensors.numpy.load(read_member(archive, _ARRAYS)).items()))
    for array in arrays.values():
        array.flags.writeable = False  # threads share them
    try:
        return Category(
            name=clean_name(_text(description['name'])),
            parent=None if description['parent'] is None else clean_name(_text(description['parent'])),
            aliases=tuple(clean_name(_text(alias)) for alias in _list(description['aliases'], MAX_ALIASES)),
            examples=tuple(_example(example) for example in _list(description['examples'], MAX_EXAMPLES)),
            model_id=_text(description['model_id']),
            arrays=arrays,
            instance=description.get('instance') is True,
            threshold=_threshold(description.get('threshold', Category.threshold)))
    except NoveltyError as error:
        raise invalid_file(f'{label} holds a name that is not allowed.') from error


def _example(entry: Any) -> Example:
    if entry['origin'] not in get_args(Origin):
        raise ValueError('unknown origin')
    credit = entry['credit']
    return Example(
        label=_text(entry['label']),
        origin=entry['origin'],
        credit=None if credit is None else Credit(*(_text(credit[field.name]) for field in fields(Credit))),
        dropped=None if entry['dropped'] is None else _text(entry['dropped']),
        box=_box(entry['box']) if entry.get('box') else None,
        digest=_text(entry.get('digest', '')))


def _box(value: object) -> tuple[float, ...]:
    x0, y0, x1, y1 = map(float, _list(value, 4))
    if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
        raise ValueError('not a box within its picture')
    return x0, y0, x1, y1


def _threshold(value: Any) -> float:
    if not 0 < value < 1:
        raise ValueError('not a score')
    return float(value)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError('not text')
    return value


def _list(value: object, max_length: int) -> list[Any]:
    if not isinstance(value, list) or len(value) > max_length:
        raise TypeError('not a list within its limit')
    return value
