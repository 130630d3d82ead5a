def tree(outcome):
    assert outcome.code == 0, outcome.err
    return {record['parent']: record['children'] for record in outcome.records}


def test_move_propose_apply_and_undo(novelty):
    novelty('import', 'starter', '--store', 's')
    assert tree(novelty('taxonomy', '--store', 's', '--json'))['animal'] == ['cat', 'dog']
    moved = tree(novelty('taxonomy', 'move', 'Dogs', 'food', '--store', 's', '--json'))
    assert moved['animal'] == ['cat'] and 'dog' in moved['food']

    proposed = tree(novelty('taxonomy', 'propose', '--store', 's', '--json'))
    assert ['cat', 'dog'] in proposed.values() and {'keyboard', 'laptop', 'monitor'} <= set(proposed['electronics'])
    assert tree(novelty('taxonomy', '--store', 's', '--json')) == moved
    assert len(tree(novelty('taxonomy', 'propose', '--groups', 3, '--store', 's', '--json'))) == 3

    novelty('taxonomy', 'propose', '--apply', '--store', 's')
    assert tree(novelty('taxonomy', '--store', 's', '--json')) == proposed
    assert 'cat' in tree(novelty('taxonomy', 'move', 'cat', '--store', 's', '--json'))[None]
    novelty('undo', '--store', 's')
    assert tree(novelty('taxonomy', '--store', 's', '--json')) == proposed


def test_learning_with_no_parent_suggests_one(novelty, data):
    photos = sorted((data / 'photos/dalmatian').iterdir())[:10]
    record, = novelty('learn', 'spotty', *photos, '--json').records
    assert (record['parent'], record['suggested_parent']) == (None, 'animal')


def test_wrong_forms_are_refused(novelty):
    for words in (['move'], ['show', 'cat'], ['--apply'], ['propose', '--groups', '0'], ['move', 'unicorn', 'animal']):
        outcome = novelty('taxonomy', *words)
        assert outcome.code == 2 and outcome.err.count('\n') == 1
