"""The library's results as JSON records and as lines for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from novelty_perception.cli.console import counted, table

if TYPE_CHECKING:
    from novelty_perception.media.frame import Frame
    from novelty_perception.results import Classification, Detection, Lesson

Record = dict[str, object]


def frame_record(frame: Frame) -> Record:
    position = {} if frame.number is None else {'frame': frame.number, 'time': frame.time}
    return {'image': str(frame.path), **position}


def frame_title(frame: Frame) -> str:
    return str(frame.path) if frame.number is None else f'{frame.path} frame {frame.number}'


def rounded_score(score: float) -> float:
    return round(float(score), 6)


def verdict_record(result: Classification | Detection) -> Record:
    return {'verdict': result.verdict.name.lower(), 'category': result.category, 'parent': result.parent,
            'score': rounded_score(result.score), 'matched_by': result.matched_by, 'guess': result.guess}


def detection_records(detections: Sequence[Detection]) -> list[Record]:
    return [verdict_record(detection) | {'box': [round(float(edge), 1) for edge in detection.box]}
            | ({'segmentation': detection.mask.polygons()} if detection.mask else {}) for detection in detections]


def lesson_record(lesson: Lesson) -> Record:
    return {'category': lesson.category.name, 'parent': lesson.category.parent, 'kept': lesson.kept,
            'dropped': lesson.dropped, 'seconds': round(lesson.seconds, 2), 'notes': lesson.notes,
            'meanings': lesson.meanings, 'suggested_parent': lesson.suggested_parent,
            'instance': lesson.category.instance}


def describe_verdict(result: Classification | Detection) -> str:
    """`Known: mug (tableware)`, `Unknown: a new kind of vehicle`, `Background`, or a candidate: `Background: mug?`."""
    verdict = result.verdict.name.title()
    if result.category and verdict == 'Known':
        parent = f' ({result.parent})' if result.parent not in (None, result.category) else ''
        return f'Known: {result.category}{parent}' + ', by name' * (result.matched_by == 'name')
    if result.category:
        return f'{verdict}: {result.category}?'
    guess = f', perhaps {result.guess}' if result.guess else ''
    return (f'{verdict}: a new kind of {result.parent}' if result.parent else verdict) + guess


def describe_detections(title: str, detections: Sequence[Detection]) -> list[str]:
    if not detections:
        return [f'{title}: nothing']
    return [f'{title}:', *table([
        (f'  {describe_verdict(detection)}', f'{detection.score:.2f}', str([round(edge) for edge in detection.box]))
        for detection in detections])]


def describe_lesson(lesson: Lesson) -> str:
    category = lesson.category
    kind = f'one particular {category.parent or "object"}' if category.instance else category.parent
    parent = f' ({kind})' if kind else ''
    return f'Learned {category.name}{parent} from {counted(lesson.kept, "image")} in {lesson.seconds:.1f} s.'
