"""Learning on request: the service ~/learn and the action ~/learn_category, whose fields are the same."""

from pathlib import Path
from typing import Any

import numpy as np

from novelty_perception.action import LearnCategory
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.learning.examples import ImageSource
from novelty_perception.media.ros_images import decode_image_message
from novelty_perception.progress import Progress
from novelty_perception.ros.conversions import box_corners, category_message
from novelty_perception.ros.servers.actions import Goal
from novelty_perception.ros.servers.activation import Activation
from novelty_perception.ros.servers.learn_queue import LearnQueue
from novelty_perception.space.upright import turned_boxes
from novelty_perception.srv import Learn


def learn(learning: LearnQueue, activation: Activation, request: Learn.Request | LearnCategory.Goal,
          progress: Progress) -> dict[str, Any]:
    """Learn what `request` asks for, on the learning thread. Returns the fields of the reply."""
    perception, boxes = activation.perception, list(map(box_corners, request.boxes))
    examples: list[ImageSource] = [*map(decode_image_message, request.images), *map(_absolute_path, request.paths)]
    if boxes and not examples:
        frame = activation.pipeline.newest()[1].image
        turns = perception.turns(activation.pipeline.turns)
        examples = [perception.upright(frame, turns)] * len(boxes)
        boxes = list(map(tuple, turned_boxes(np.array(boxes, np.float32), frame.shape, turns).tolist()))
    learned, report = learning.run(request.name, lambda progress: perception.learn(
        request.name, examples, parent=request.parent or None, aliases=request.aliases, query=request.query or None,
        mode=request.mode or request.NEW, meaning=request.meaning or None, force=request.force,
        instance=request.instance, boxes=boxes,
        counter_examples=list(map(decode_image_message, request.counter_examples)),
        progress=progress, share_threads=True), progress)
    return {'message': report, 'category': category_message(learned.category)}


def learn_category(learning: LearnQueue, goal: Goal) -> LearnCategory.Result:
    job = learning.submit(lambda progress: learn(learning, goal.activation, goal.request, progress))
    try:
        goal.follow(job)
    except NoveltyError:
        if job.cancel():
            raise
    # A running job stops at its next step. If it was already saving, the category exists and the goal succeeds.
    return LearnCategory.Result(**job.outcome.result())


def _absolute_path(text: str) -> Path:
    # The caller cannot know the node's working directory, and an empty path would mean all of it.
    if not Path(text).is_absolute():
        raise NoveltyError(ErrorCode.INVALID_ARGUMENT, f"The path {text!r} must be absolute, on the node's computer.")
    return Path(text)
