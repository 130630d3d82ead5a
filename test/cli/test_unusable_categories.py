"""A category that cannot be used is never imported, and one that is in the store anyway is always reported."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from novelty_perception.api import STARTER_SET
from novelty_perception.store import CategoryStore

MUG = CategoryStore(STARTER_SET).get('mug')
DAMAGE = {
    'NaN': lambda array: np.where(np.arange(array.size).reshape(array.shape) == 1, np.nan, array),
    'zeros': np.zeros_like, 'narrow': lambda array: array[..., :-1], 'deep': lambda array: array[None],
    'empty': lambda array: array[:0], 'missing': lambda array: None}


def damaged(name, damage):
    arrays = {**MUG.arrays, name: DAMAGE[damage](MUG.arrays[name])}
    return replace(MUG, arrays={key: array for key, array in arrays.items() if array is not None})


@pytest.mark.parametrize('damage', DAMAGE)
@pytest.mark.parametrize('name', MUG.arrays)
def test_import_refuses_bad_arrays_before_anything_is_written(novelty, name, damage):
    CategoryStore(Path('good')).write(MUG, ())
    CategoryStore(Path('bad')).write(damaged(name, damage), ())
    CategoryStore(Path('bad')).import_file(STARTER_SET / 'cat.category')
    before = {path: path.read_bytes() for path in Path('good').iterdir()}
    for options in (['--store', 'good', '--replace'], ['--store', 'new']):
        outcome = novelty('import', 'bad', *options)
        assert (outcome.code, outcome.out) == (2, '') and 'mug.category' in outcome.err and name in outcome.err
    assert {path: path.read_bytes() for path in Path('good').iterdir()} == before and not Path('new').exists()


@pytest.mark.parametrize('command', [
    'list', 'show mug', 'taxonomy', 'export out.zip', 'import starter', 'forget cat', 'undo', 'classify cat.png',
    'identify mug cat.png', 'learn tabby cat.png'])
def test_every_command_reports_malformed_arrays_once(novelty, props, command):
    cv2.imwrite('cat.png', props['cat'])
    CategoryStore(Path('store')).write(damaged('words', 'NaN'), ())
    CategoryStore(Path('store')).import_file(STARTER_SET / 'cat.category')
    assert novelty('--store', 'store', *command.split()).err.count("'mug' is skipped. Its array 'words'") == 1


def test_what_only_the_loaded_model_shows_is_reported_until_it_is_replaced(novelty, props):
    cv2.imwrite('mug.png', props['mug'])
    CategoryStore(Path('store')).write(replace(MUG, name='beaker', aliases=(), model_id='other-1'), ())
    assert "'beaker' is skipped" in novelty('--store', 'store', 'classify', 'mug.png').err
    assert 'skipped' not in novelty('--store', 'store', 'learn', 'beaker', 'mug.png', '--replace').err
