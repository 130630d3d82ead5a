"""The page in a real browser, and the CSV."""

import csv
import os
import shutil

import numpy as np
import pytest

from novelty_perception.demo_photos import demo_photos
from novelty_perception.inventory.page import page
from novelty_perception.inventory.table import write_csv
from novelty_perception.media.pixels import small_jpeg
from novelty_perception.memory import Thing
from novelty_perception.space.height_map import HeightMap
from novelty_perception.space.observation import Extent

MARKUP, FORMULA = '</script><img src=x onerror=document.body.remove()>{{data}}', '=1+1, "Tasse" 杯'
THINGS = [Thing(id, category, 'tableware', None, guess, 0.9, place and Extent(np.array(place), np.full(3, 0.3)), 5,
                10**9, picture)
          for id, category, guess, place, picture in (
              (1, 'mug', None, (0, 0, 1), small_jpeg(demo_photos()['coffee'], 100)), (2, MARKUP, None, (2, 0, 1), b''),
              (3, None, 'kettle', (0, 2, 1), b''), (4, FORMULA, None, None, b''))]


@pytest.fixture
def browser(tmp_path, monkeypatch):
    if not (shutil.which('chromium') and shutil.which('chromedriver')):
        reason = 'needs chromium and chromedriver'
        pytest.fail(reason) if os.environ.get('CI') else pytest.skip(reason)
    from selenium import webdriver

    monkeypatch.setenv('no_proxy', 'localhost,127.0.0.1')
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which('chromium')
    for flag in ('headless', 'disable-gpu', 'disable-background-networking', 'disable-component-update', 'disable-quic',
                 'host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost', 'window-size=1200,800',
                 f'user-data-dir={tmp_path / "profile"}', *['no-sandbox'] * (os.geteuid() == 0)):
        options.add_argument(f'--{flag}')
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which('chromedriver'))) as driver:
        yield driver


def test_the_page_searches_ties_pictures_to_places_and_keeps_names_as_text(browser, tmp_path):
    def shown(selector):
        return [one for one in browser.find_elements('css selector', selector) if one.is_displayed()]

    (tmp_path / 'index.html').write_text(page(MARKUP, THINGS, np.array([[-1, -1, 0], [1, 1, 0.0]]), HeightMap()),
                                         encoding='utf-8')
    browser.get((tmp_path / 'index.html').as_uri())
    assert [one.text for one in shown('button b')] == ['mug', MARKUP, 'kettle?', FORMULA] and MARKUP in browser.title
    assert [one.get_property('naturalWidth') for one in shown('img')] == [100] and shown('#route')
    origin, east, north = (shown(f'g[data-id="{id}"] rect')[0].rect for id in (1, 2, 3))
    assert east['x'] - origin['x'] == pytest.approx(origin['y'] - north['y'], abs=2) and east['x'] > origin['x'] + 50

    shown('g[data-id="3"] rect')[0].click()
    assert [one.get_attribute('data-id') for one in shown('.chosen')] == ['3', '3']
    shown('input')[0].send_keys('MUG table')
    assert [one.get_attribute('data-id')
            for one in shown('button, g')] == ['1', '1'] and shown('output')[0].text == '1 of 4 things'
    assert browser.get_log('browser') == []


def test_no_name_is_a_formula_in_the_csv(tmp_path):
    write_csv(tmp_path / 'things.csv', THINGS)
    with (tmp_path / 'things.csv').open(encoding='utf-8-sig', newline='') as file:
        rows = list(csv.DictReader(file))
    assert [row['category'] for row in rows] == ['mug', MARKUP, '', f"'{FORMULA}"]
    assert [(row['guess'], row['y']) for row in rows[2:]] == [('kettle', '2'), ('', '')]
