"""Rebuild the starter set from the benchmark data. Run it after any change to the dinov2 model id or to learning."""

from dataclasses import replace
from tempfile import TemporaryDirectory

from benchmarks.data import photos
from benchmarks.frame_memo import TowersMemo
from benchmarks.memo import memo_backend
from novelty_perception.api import STARTER_SET, Perception
from novelty_perception.learning.example_looks import SHIPPED, ExampleLooks
from novelty_perception.settings import Settings
from novelty_perception.store.category_file import SUFFIX, encode, file_name
from tools.build_background import save_asset

# There is no motorcycle, so that the demo has something to teach.
# Nor is there a notebook: learned from our photos of them, it also takes magazines.
STARTERS = {
    'apple': (['web/apple'], []),
    'backpack': (['photos/backpack'], ['rucksack']),
    'bicycle': (['web/bicycle'], ['bike']),
    'bus': (['web/bus'], []),
    'cake': (['web/cake'], []),
    'car': (['web/car'], []),
    'cat': (['web/cat'], []),
    'cell phone': (['photos/cellphone'], ['cellphone', 'mobile phone']),
    'chair': (['photos/chair'], []),
    'computer mouse': (['web/computer_mouse', 'photos/mouse'], ['mouse']),
    'dog': (['web/dog'], []),
    'keyboard': (['photos/keyboard'], ['computer keyboard']),
    'laptop': (['photos/laptop'], []),
    'monitor': (['photos/monitor'], ['computer monitor']),
    'mug': (['web/mug', 'photos/mug'], ['coffee mug', 'cup']),
    'pizza': (['web/pizza', 'photos/pizza'], []),
    'refrigerator': (['photos/refrigerator'], ['fridge']),
    'sandwich': (['web/sandwich'], []),
    'scissors': (['photos/scissors'], []),
    'stapler': (['photos/stapler'], []),
    'banknote': (['photos/dollar_bill'], []),
    'bonsai': (['photos/bonsai'], []),
    'ceiling fan': (['photos/ceiling_fan'], []),
    'chandelier': (['photos/chandelier'], []),
    'pen': (['web/pen'], []),
    'table lamp': (['photos/lamp'], []),
    'umbrella': (['photos/umbrella'], []),
    'watch': (['photos/watch'], []),
    'water bottle': (['web/bottle'], []),
}
_PHOTOS_PER_FOLDER = 30  # the training split, so that the rest of each folder can test the starter set


def main() -> None:
    STARTER_SET.mkdir(exist_ok=True)
    SHIPPED.unlink(missing_ok=True)
    for old in STARTER_SET.glob(f'*{SUFFIX}'):
        old.unlink()
    with TemporaryDirectory() as store:
        perception = Perception(Settings(store=store, threads=1), backend=memo_backend(), towers=TowersMemo())
        for name, (folders, aliases) in STARTERS.items():
            paths = [path for folder in folders for path in photos(folder)[:_PHOTOS_PER_FOLDER]]
            lesson = perception.learn(name, paths, aliases=aliases)
            # The photos may not be redistributed, so only what was learned from them ships.
            (STARTER_SET / file_name(name)).write_bytes(encode(replace(lesson.category, examples=()), ()))
            print(f'{name} under {lesson.category.parent}: kept {lesson.kept}, dropped {lesson.dropped}')
        perception.second_look()
        embeddings = [member.child.embeddings for member in perception.recognizer().members]
        save_asset(SHIPPED, ExampleLooks(perception.store).among(embeddings))


if __name__ == '__main__':
    main()
