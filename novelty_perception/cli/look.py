"""The commands that look at images: `classify`, `identify`, `detect` and `where`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from novelty_perception.cli import maps, reports
from novelty_perception.cli.command import FAILURE, NOT_FOUND, SUCCESS, Command, Invocation
from novelty_perception.cli.pictures import OverlayFolder
from novelty_perception.errors import ErrorCode, NoveltyError

if TYPE_CHECKING:
    from novelty_perception.detection.detector import Effort
    from novelty_perception.media.frame import Frame
    from novelty_perception.media.inputs import Inputs
    from novelty_perception.recognition.questions import Question
    from novelty_perception.results import Detection


def _input_arguments(parser: ArgumentParser, count: str = '+') -> None:
    parser.add_argument('inputs', metavar='INPUT', nargs=count, type=Path, default=[],
                        help='images, folders, videos or bags' + '; none asks a stored map' * (count == '*'))
    parser.add_argument('--topic', help='the image topic of a bag that has several')
    parser.add_argument('--every', metavar='N', type=_positive, default=1,
                        help='take each N-th frame of a video or a bag')


def _identify_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME')
    _input_arguments(parser)


def _detect_arguments(parser: ArgumentParser) -> None:
    _input_arguments(parser)
    _finding_arguments(parser)
    parser.add_argument('--names', metavar='A,B', help='also report these things by name alone')
    parser.add_argument('--candidates', action='store_true',
                        help='also list boxes below the threshold, once for each plausible category')


def _where_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME')
    _input_arguments(parser, '*')
    _finding_arguments(parser)
    maps.map_argument(parser)


def _finding_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--careful', action='store_true', help='spend a second or two an image for the best answer')
    parser.add_argument('--masks', action='store_true', help='also outline each object')
    parser.add_argument('--out', metavar='DIR', dest='overlays', type=lambda text: OverlayFolder(Path(text)),
                        help='save each image with its boxes in this folder')


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f'{text!r} is not a whole number from 1 up')
    return int(text)


def _classify(call: Invocation) -> int:
    def answer(frame: Frame) -> None:
        result = call.perception.classify(frame.image)
        scores = {name: reports.rounded_score(score) for name, score in result.scores.items()}
        call.console.result(reports.frame_record(frame) | reports.verdict_record(result) | {'scores': scores},
                            f'{reports.frame_title(frame)}: {reports.describe_verdict(result)}  {result.score:.2f}')

    return _for_each_frame(call, _open_inputs(call), answer)


def _identify(call: Invocation) -> int:
    def answer(frame: Frame) -> None:
        result = call.perception.identify(call.arguments.name, frame.image)
        record = {'category': result.category, 'accepted': bool(result.accepted),
                  'score': reports.rounded_score(result.score)}
        words = f'yes, {result.category}' if result.accepted else f'no, not {result.category}'
        call.console.result(reports.frame_record(frame) | record,
                            f'{reports.frame_title(frame)}: {words}  {result.score:.2f}')

    return _for_each_frame(call, _open_inputs(call), answer)


def _detect(call: Invocation) -> int:
    def answer(frame: Frame) -> None:
        found = call.perception.detect(frame.image, candidates=call.arguments.candidates, masks=call.arguments.masks,
                                       effort='careful' if call.arguments.careful else 'glance')
        _report_objects(call, frame, found)

    return _for_each_frame(call, _open_inputs(call), answer)


def _where(call: Invocation) -> int:
    if not call.arguments.inputs:
        return maps.ask_stored_map(call, out=call.arguments.overlays and call.arguments.overlays.folder)
    phrase, found = call.arguments.name, False
    effort: Effort = 'careful' if call.arguments.careful else 'tiles'

    def answer(frame: Frame) -> None:
        nonlocal found
        detections = call.perception.where(phrase, frame.image, effort=effort, masks=call.arguments.masks)
        found |= bool(detections)
        if doubt := question.doubt(len(detections)):
            call.console.warn(doubt)
        _report_objects(call, frame, detections)

    inputs = _open_inputs(call)  # a mistyped path should not cost a download
    question = call.perception.question(phrase)
    if question.note:
        call.console.warn(question.note)
    if question.place or question.nearest:
        call.console.warn(f'{question.place.words if question.place else "nearest"!r} was not taken into account, '
                          'since only a map has places.')
    if question.is_new and (call.settings.web.enabled or not question.wanted):
        _learn_first(call, question)
    return _for_each_frame(call, inputs, answer) or (SUCCESS if found else NOT_FOUND)


def _learn_first(call: Invocation, question: Question) -> None:
    try:
        lesson = call.perception.learn(question.subject, progress=call.console.progress)
        lines = [*lesson.notes, reports.describe_lesson(lesson)]
    except NoveltyError as error:
        if error.code == ErrorCode.CANCELLED or not question.wanted:
            raise
        lines = [f'{error} It is sought by its name alone.']
    call.console.end_progress()
    for line in lines:
        call.console.warn(line)


def _open_inputs(call: Invocation) -> Inputs:
    from novelty_perception.media.inputs import Inputs

    return Inputs(call.arguments.inputs, topic=call.arguments.topic, every=call.arguments.every)


def _for_each_frame(call: Invocation, inputs: Inputs, answer: Callable[[Frame], None]) -> int:
    """A picture that cannot be read is reported and fails the command, after the others have been answered."""
    for warning in inputs.warnings:
        call.console.warn(warning)
    exit_code = SUCCESS
    for done, frame in enumerate(inputs, 1):
        if isinstance(frame, NoveltyError):
            call.console.warn(str(frame))
            exit_code = FAILURE
        else:
            answer(frame)
            call.warn_of_store_problems()  # not only at the end of a long recording
        call.console.progress.step('looking', done, max(done, inputs.expected_frames))
    return exit_code


def _report_objects(call: Invocation, frame: Frame, detections: Sequence[Detection]) -> None:
    if call.arguments.overlays:
        call.arguments.overlays.save(frame, detections)
    call.console.result(reports.frame_record(frame) | {'objects': reports.detection_records(detections)},
                        *reports.describe_detections(reports.frame_title(frame), detections))


COMMANDS = (
    Command('classify', 'Give one verdict for each whole image.', _classify, _input_arguments),
    Command('identify', 'Answer "Is this NAME?" for each image.', _identify, _identify_arguments),
    Command('detect', 'Find the objects in images, a video or a bag.', _detect, _detect_arguments),
    Command('where', 'Find NAME or any phrase, learning a new noun from the web; exit 1 if it is not there.', _where,
            _where_arguments),
)
