from pathlib import Path

import pytest

from novelty_perception.errors import NoveltyError
from novelty_perception.learning.taxonomy_file import default_parents


@pytest.mark.parametrize('content', [
    b'Vehicle: [Fire Trucks, 747, no]',
    b'\xef\xbb\xbfVehicle:\r\n  - fire_truck\r\n  - 747\r\n  - no\r\nempty:\r\n',
    b'Vehicle: fire truck, 747, no  # typed without brackets',
    b'Vehicle: [fire truck]\nVehicle: [747, no]',
    'Vehicle: [fire truck, 747, no]'.encode('utf-16'),
])
def test_a_file_as_people_type_it(tmp_path, content):
    (tmp_path / 'tree.yaml').write_bytes(content)
    assert default_parents(str(tmp_path / 'tree.yaml')) == dict.fromkeys(['fire_truck', '747', 'no'], 'Vehicle')


@pytest.mark.parametrize(('content', 'cause'), [
    ('a: [mug]\nb: [Mugs]', "both 'a' and 'b'"), ('a:\n  b: [mug]', 'two levels at line 1'), ('[mug]', 'lines such as'),
    ('a: [mug', 'not valid YAML'), ('a: ["?"]', 'bad name at line 1'), (None, 'cannot be read'),
])
def test_a_faulty_file_names_its_fault(tmp_path, content, cause):
    if content:
        (tmp_path / 'tree.yaml').write_text(content)
    with pytest.raises(NoveltyError, match=cause):
        default_parents(str(tmp_path / 'tree.yaml'))


def test_the_shipped_files_are_valid():
    assert default_parents('')['cat'] == 'animal'
    assert default_parents(str(Path(__file__).parents[2] / 'config/taxonomy.yaml'))['forklift'] == 'vehicle'
