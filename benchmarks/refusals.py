"""How often learning refuses good examples, and how often it accepts blank ones or those of another thing."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import DATA, frames, photos, splits
from benchmarks.parts import run_parts
from benchmarks.report import print_table
from novelty_perception.category import Example
from novelty_perception.learning import curation
from novelty_perception.learning.examples import PICTURE_SIDE, Picture
from novelty_perception.learning.learner import Learner
from novelty_perception.media.files import read_image
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.models.loading import load_backend
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from novelty_perception.vectors import Vectors, unit

Image = NDArray[np.uint8]


def as_picture(image: Image) -> Picture:
    return Picture(Example('', 'file'), small_jpeg(image, PICTURE_SIDE))


def read(folder: str, count: int | None = None) -> Iterator[Image]:
    return (read_image(path, long_side=PICTURE_SIDE) for path in photos(folder)[:count])


def crops(name: str | None, least_side: int) -> Iterator[Image]:
    """The labelled objects of the frames, last frame first."""
    for frame in reversed(frames()):
        boxes = [box for box, label, crowd in zip(frame.boxes.astype(int), frame.names, frame.crowd, strict=True)
                 if name in (None, label) and not crowd and min(box[2:] - box[:2]) >= least_side]
        if boxes:
            image = read_image(frame.path)
            yield from (image[y0:y1, x0:x1].copy() for x0, y0, x1, y1 in boxes)


def blanks() -> None:
    sets = {'photos': read('photos'), 'tools': read('tools/examples'), 'scenes': read('scenes'),
            'objects cut from frames': crops(None, 32)}
    verdicts = {name: [curation.is_blank(as_picture(image).pixels) for image in images]
                for name, images in sets.items()}
    print_table('Real pictures taken for blank', ['Set', 'Images', 'Blank'],
                [(name, len(blank), int(sum(blank))) for name, blank in verdicts.items()])


def additions() -> None:
    """A category of 6 photos is given 6 more, of its own kind or of another."""
    backend = load_backend(Settings(), Progress())

    def embed(images: Iterable[Image]) -> Vectors:
        return Learner(backend, 1, Progress()).embeddings(list(map(as_picture, images)))

    def refused(own: Vectors, added: Vectors) -> bool:
        unlike = curation.unlike(added, unit(own[:6].mean(axis=0)), backend.background.embeddings, backend.kinship)
        return bool(unlike.mean() > 0.5)

    things, places = ({folder.name: embed(read(f'{root}/{folder.name}', 12)) for folder in (DATA / root).iterdir()}
                      for root in ('photos', 'scenes'))
    cut = [(embed(read(folder, 6)), embed(islice(crops(name, 64), 6)))
           for name, folder in splits()['find']['categories'].items()]
    trials = {
        'Photos of its own kind': [refused(own, own[6:]) for own in things.values()],
        'Its own kind, cut from frames': [refused(*pair) for pair in cut if len(pair[1]) >= curation.FEWEST_TO_REFUSE],
        'Its own kind of place': [refused(own, own[6:]) for own in places.values()],
        'Photos of another kind': [refused(own, other[6:]) for own in things.values() for other in things.values()
                                   if other is not own]}
    print_table('Additions', ['Added', 'Trials', 'Refused'],
                [(name, len(results), int(sum(results))) for name, results in trials.items()])


if __name__ == '__main__':
    run_parts(blanks, additions)
