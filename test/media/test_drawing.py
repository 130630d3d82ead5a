import io

import numpy as np
import pytest
from PIL import Image

from novelty_perception.category import Category, Credit, Example
from novelty_perception.media import fonts
from novelty_perception.media.contact_sheet import contact_sheet
from novelty_perception.media.drawing import COLOURS, draw_detections
from novelty_perception.results import Detection, Verdict

FRAME = np.full((240, 320, 3), 60, np.uint8)


def known(name='mug', box=(40, 60, 200, 200)):
    return Detection(Verdict.KNOWN, name, None, 0.9, 0.9, box)


def pixels_of(image, rgb, tolerance=0):
    return int((np.abs(image.astype(int) - rgb[::-1]).max(axis=2) <= tolerance).sum())


@pytest.mark.parametrize('verdict', Verdict)
def test_a_box_has_its_verdicts_colour_and_leaves_the_object_visible(verdict):
    drawn = draw_detections(FRAME, [Detection(verdict, None, 'vehicle', 0.9, 0.9, (40.2, 60, 200, 200))])
    assert tuple(drawn[130, 40, ::-1]) == COLOURS[verdict]
    assert (drawn[70:190, 50:190] == 60).all() and (FRAME == 60).all()


@pytest.mark.parametrize('box', [(-50, -50, 900, 900), (319, 0, 330, 3), (60, 60, 20, 20), (np.nan, 0, np.inf, 9)])
def test_the_label_of_any_box_is_inside_the_frame(box):
    assert pixels_of(draw_detections(FRAME, [known(box=box)]), COLOURS[Verdict.KNOWN]) > 400


def test_labels_do_not_cover_each_other():
    alone, both = (draw_detections(FRAME, [known('mug'), *more]) for more in ([], [known('cup')]))
    assert np.array_equal(alone[45:60, 40:80], both[45:60, 40:80]) and not np.array_equal(alone[64:76], both[64:76])


def test_other_scripts_are_written_as_letters():
    if 'DejaVu' not in str(getattr(fonts.font_for('жф', 12)[0], 'path', '')):
        pytest.skip('needs the DejaVu fonts')
    assert not np.array_equal(*(draw_detections(FRAME, [known(name)]) for name in ('жф', 'фж')))


def test_names_are_drawn_with_no_font_installed(monkeypatch):
    monkeypatch.setattr(fonts, '_font_file', lambda *_: ('absent.ttf', 0))
    monkeypatch.setattr(fonts, '_font', fonts._font.__wrapped__)
    assert not np.array_equal(*(draw_detections(FRAME, [known(name)]) for name in ('杯 mug', '杯 gum')))


def test_the_contact_sheet_shows_kept_above_dropped():
    def jpeg(colour):
        buffer = io.BytesIO()
        Image.new('RGB', (64, 48), colour).save(buffer, 'JPEG')
        return buffer.getvalue()

    examples = (Example('drawing', 'web', Credit('commons', author='A\nB' * 500), dropped='unlike the others'),
                Example('photo', 'file'), Example('left out', 'camera'))
    sheet = contact_sheet(Category('mug', None, (), examples, '', {}), [jpeg('blue'), jpeg('red'), b''])
    top, bottom = np.array_split(sheet, 2)
    assert pixels_of(top, (255, 0, 0), 4) > 20_000 and pixels_of(bottom, (0, 0, 255), 4) > 20_000
