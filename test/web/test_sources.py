"""What is asked of each service, and what is made of its replies."""

import html
import json

import pytest
from PIL import Image
from support.search_server import COMMONS, LICENSE_URL, OPENVERSE

from novelty_perception.errors import ErrorCode
from novelty_perception.progress import Progress
from novelty_perception.web.client import Client
from novelty_perception.web.search import search_words


def titles(harvest):
    return [image.credit.title for image in harvest.images]


def searches(server, path):
    return [request.params for request in server.requests if request.path == path]


def edit_reply(server, path, edit):
    def answer(exchange):
        status, reply = (server.commons if path == COMMONS else server.openverse)(exchange.asked.params)
        edit(reply)
        exchange.send_json(status, reply)
    server.overrides[path] = answer


@pytest.mark.parametrize(('source', 'name', 'page'), [
    ('commons', 'Wikimedia Commons', 'wiki'), ('openverse', 'Openverse', 'photos')])
def test_images_come_in_rank_order_as_bgr_with_credit(server, fetch, source, name, page):
    harvest = fetch(server, sources=[source])
    assert titles(harvest) == [f'{rank:03}.png' for rank in range(12)]
    assert harvest.notes == ()
    pixels, credit = harvest.images[3].pixels, harvest.images[3].credit
    assert (pixels.shape, pixels.dtype, pixels[0, 0].tolist()) == ((48, 64, 3), 'uint8', [0, 3, 250])
    assert (credit.source, credit.author, credit.license) == (name, 'Test & Co', 'CC BY 2.0')
    assert (credit.license_url, credit.page_url) == (LICENSE_URL, f'{server.url}/{page}/cat/003.png')
    assert not any(request.path.startswith('/files/') for request in server.requests)  # thumbnails sufficed


def test_sources_take_turns_and_progress_is_reported(serve, fetch):
    commons, openverse, steps = serve(prefix='c'), serve(prefix='o'), []
    harvest = fetch(commons, openverse_url=openverse.url + OPENVERSE, images=8,
                    progress=Progress(lambda *step: steps.append(step)))
    assert titles(harvest) == [f'{prefix}{rank:03}.png' for rank in range(4) for prefix in 'co']
    assert (steps[0], steps[-1]) == (('searching', 0, 2), ('downloading', 8, 8))


def test_a_repeated_address_is_fetched_once_and_identical_files_are_kept_once(server, fetch):
    (server.root / 'cat/005.png').write_bytes((server.root / 'cat/002.png').read_bytes())
    assert titles(fetch(server)) == [f'{rank:03}.png' for rank in range(12) if rank != 5]
    assert len(server.requests) == 2 + 12


def test_large_images_are_shrunk(server, fetch):
    Image.new('RGB', (900, 1280)).save(server.root / 'cat/000.png')
    assert fetch(server).images[0].pixels.shape == (640, 450, 3)


def test_commons_is_paged_by_its_continuation(serve, fetch):
    server = serve(120)
    assert titles(fetch(server, sources=['commons'], images=60)) == [f'{rank:03}.png' for rank in range(60)]
    assert [(page.get('gsroffset'), page.get('continue')) for page in searches(server, COMMONS)] == [
        (None, None), ('50', 'gsroffset||')]


def test_openverse_is_paged_no_deeper_than_it_allows(serve, fetch):
    server = serve(250)
    edit_reply(server, OPENVERSE, lambda reply: reply.update(page_count=99, results=reply['results'][:1]))
    harvest = fetch(server, sources=['openverse'])
    assert (len(harvest.images), harvest.notes) == (12, ())
    assert [int(page['page']) for page in searches(server, OPENVERSE)] == list(range(1, 13))


def test_further_pages_are_read_only_to_make_up_for_lost_images(serve, fetch):
    server = serve(60)
    fetch(server, sources=['openverse'], images=10)
    assert len(searches(server, OPENVERSE)) == 1
    server.overrides = {f'{rank:03}.png': lambda exchange: exchange.send(404) for rank in range(15)}
    assert titles(fetch(server, sources=['openverse'], images=10)) == [f'{rank:03}.png' for rank in range(15, 25)]


def test_endless_paging_ends(server, refusal):
    server.overrides[COMMONS] = lambda exchange: exchange.send_json(200, {'continue': {'gsroffset': 1}})
    assert refusal(server, sources=['commons']).code == ErrorCode.TOO_FEW_IMAGES
    assert len(server.requests) == 12


def test_the_original_stands_in_for_a_failed_openverse_thumbnail(server, fetch):
    server.overrides['000.png'] = lambda ask: ask.send(424) if ask.asked.path.endswith('/thumb/') else ask.answer()
    assert titles(fetch(server, sources=['openverse']))[0] == '000.png'


def test_openverse_safe_search_stays_on_and_flagged_results_are_dropped(server, fetch):
    def flag(reply):
        reply['results'][0]['mature'] = True
        reply['results'][1]['unstable__sensitivity'] = ['sensitive_text']
    edit_reply(server, OPENVERSE, flag)
    assert titles(fetch(server, sources=['openverse']))[0] == '002.png'
    assert searches(server, OPENVERSE) == [{'q': 'cat', 'page': '1', 'page_size': '20'}]


def test_odd_commons_pages_cost_only_themselves(server, fetch):
    def spoil(reply):
        first, second, third, fourth, *_ = reply['query']['pages'][::-1]
        first['imageinfo'][0].update(extmetadata=[], descriptionurl='javascript:go()')
        second['title'] = 'File:a\x1b\ud800\nb' + 'c' * 999
        second['imageinfo'][0]['extmetadata']['Artist']['value'] = '<style>p{}</style><!-- x --><b>Zoë</b>\n<i>Li'
        del third['imageinfo']
        fourth['imageinfo'][0].update(thumburl='file:///photo.png', url=7)
        reply['query']['pages'] += [None, 'text', {'index': 'x', 'imageinfo': []}]
    edit_reply(server, COMMONS, spoil)
    first, second, *rest = (image.credit for image in fetch(server, sources=['commons']).images)
    assert (first.author, first.license, first.page_url, len(rest)) == ('', '', '', 8)
    assert (second.title[:4], len(second.title) <= 300, second.author) == ('a bc', True, 'Zoë Li')


def test_odd_openverse_results_cost_only_themselves(server, fetch):
    def spoil(reply):
        reply['results'][0].update(title=None, creator=None, url=None, license='cc0', license_version='1.0')
        reply['results'][1].update(url='http://[broken', thumbnail=None)
        reply['results'] += [None, 3, []]
    edit_reply(server, OPENVERSE, spoil)
    first, *rest = (image.credit for image in fetch(server, sources=['openverse']).images)
    assert (first.title, first.author, first.license, len(rest)) == ('', '', 'CC0 1.0', 10)


@pytest.mark.parametrize(('query', 'words'), [
    ('Coffee_Mug', 'coffee mug'), ('t-shirt', 't-shirt'), ('猫', '猫'), ('बिल्ली', 'बिल्ली'),
    ('cat OR -dog', 'cat or dog'), ('insource:/a*/ "b"', 'insource a b'), ('a\r\nb', 'a b')])
def test_a_name_is_never_search_syntax(query, words):
    assert search_words(query) == words


@pytest.mark.parametrize('query', ['', '  ', '*?', 'a' * 201])
def test_an_unsearchable_name_is_refused_before_any_request(server, refusal, query):
    assert (refusal(server, query).code, server.requests) == (ErrorCode.INVALID_NAME, [])


def test_only_the_name_and_the_user_agent_leave_the_robot(serve, fetch, tmp_path, monkeypatch):
    server = serve(folder='salt_&_pépper')
    (tmp_path / 'netrc').write_text('machine 127.0.0.1 login robot password example')
    monkeypatch.setenv('NETRC', str(tmp_path / 'netrc'))
    server.overrides[COMMONS] = lambda ask: ask.send_json(*server.commons(ask.asked.params), {'Set-Cookie': 'id=1'})
    assert len(fetch(server, 'Salt & Pépper', contact='łab@example.org\r\nX-Extra: 1').images) == 12
    assert searches(server, OPENVERSE)[0]['q'] == 'salt & pépper'
    for request in server.requests:
        assert set(request.headers) == {'Host', 'User-Agent', 'Accept-Encoding'}
        assert request.headers['User-Agent'].startswith('novelty_perception/')
        assert 'ab@example.org' in request.headers['User-Agent']


def test_bing_is_read_through_icrawler(server, fetch, monkeypatch):
    def results(exchange):
        links = [f'{server.url}/files/cat/{rank:03}.jpg' for rank in range(12)]
        marks = [html.escape(json.dumps({'murl': link}, separators=(',', ':'))) for link in links]
        page = ''.join(f'<div class="imgpt"><a m="{mark}"></a></div>' for mark in marks) + '<div class="imgpt"></div>'
        exchange.send(200, page.encode() if exchange.asked.params['first'] == '0' else b'<p>No more</p>')

    for file in list((server.root / 'cat').iterdir()):
        file.rename(file.with_suffix('.jpg'))
    server.overrides['/images/async'] = results
    get = Client.get
    monkeypatch.setattr(
        Client, 'get', lambda self, url, **rest: get(self, url.replace('https://www.bing.com', server.url), **rest))
    harvest = fetch(server, 'salt & pepper', sources=['bing', 'commons'])
    assert [image.credit.source for image in harvest.images] == ['Bing'] * 12
    assert [(page['q'], page['first'], page['adlt']) for page in searches(server, '/images/async')] == [
        ('salt & pepper', '0', 'strict'), ('salt & pepper', '20', 'strict')]
