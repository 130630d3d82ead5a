"""Servers that misbehave: each failure costs only itself, and a shortage gets the code of its real cause."""

import gzip
import io
import socket
import threading

import numpy as np
import pytest
from PIL import Image
from support.search_server import COMMONS, OPENVERSE

from novelty_perception.errors import ErrorCode
from novelty_perception.progress import Progress


def encoded(image, kind):
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


JPEG = encoded(Image.fromarray(np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8)), 'JPEG')


def replying(status, body=b'', headers=None):
    return lambda exchange: exchange.send(status, body, headers)


def streaming(head, piece, pause):
    def answer(exchange):
        exchange.wfile.write(head)
        while not exchange.site.closing.wait(pause):
            exchange.wfile.write(piece)
    return answer


def hanging_up(exchange):
    exchange.close_connection = True
    exchange.send(200, JPEG[:999], {'Content-Length': len(JPEG)})


TRICKLE = streaming(b'HTTP/1.1 200 OK\r\n\r\n' + JPEG, b'x', 0.05)
SLOW_HEADERS = streaming(b'HTTP/1.1 200 OK\r\nX-Slow: ', b'x', 0.05)
BAD_IMAGES = {
    'missing': (replying(404), 'HTTP 404'),
    'server error': (replying(500, JPEG), 'HTTP 500'),
    'html': (replying(200, b'<html>Hello</html>', {'Content-Type': 'image/jpeg'}), 'not an image'),
    'empty': (replying(200), 'not an image'),
    'cut-off file': (replying(200, JPEG[:len(JPEG) // 2]), 'damaged'),
    'cut-off reply': (hanging_up, 'cut-off'),
    'too many pixels': (lambda ask: ask.send(200, encoded(Image.new('1', (6000, 5000)), 'PNG')), 'too large'),
    'tracking pixel': (replying(200, encoded(Image.new('L', (1, 1)), 'GIF')), 'too small'),
    'declared too long': (replying(200, JPEG, {'Content-Length': 10**10}), 'over 10 MB'),
    'endless': (streaming(b'HTTP/1.1 200 OK\r\n\r\n', bytes(1 << 20), 0), 'over 10 MB'),
    'inflates': (lambda ask: ask.send(200, gzip.compress(bytes(11_000_000)), {'Content-Encoding': 'gzip'}), '10 MB'),
    'not http': (streaming(b'hello\r\n', b'', 1), 'garbled'),
    'redirect loop': (lambda ask: ask.send(302, b'', {'Location': ask.path}), 'too many redirects'),
    'endless redirect': (streaming(b'HTTP/1.1 302 Found\r\nLocation: /gone\r\n\r\n', b'x' * 999, 0), 'HTTP 404'),
    'redirect to a file': (replying(302, b'', {'Location': 'file:///photo.png'}), 'not a web address'),
    'redirect to nonsense': (replying(302, b'', {'Location': 'http://[x'}), 'not a web address'),
    'trickle': (TRICKLE, 'took longer'),
    'trickling headers': (SLOW_HEADERS, 'took longer'),
}


@pytest.mark.parametrize('fault', BAD_IMAGES)
def test_a_bad_image_is_left_out_with_a_note(server, fetch, fault):
    server.overrides['004.png'], reason = BAD_IMAGES[fault]
    harvest = fetch(server, timeout=5 if 'trickl' in fault else 60)
    assert [image.credit.title for image in harvest.images] == [f'{rank:03}.png' for rank in range(12) if rank != 4]
    [note] = harvest.notes
    assert note.startswith('1 image ') and reason in note


@pytest.mark.parametrize('answer', [
    replying(500), replying(403, b'Blocked'), replying(404), replying(200, b'<html>Log in</html>'),
    replying(200, b'[]'), replying(200, b'{}'), replying(200, b'[' * 100_000),
    replying(200, b'{"error": {"code": "internal_api_error"}}'), replying(200, b'{"query": {"pages": 1}}')])
def test_a_failed_source_is_a_note_while_another_works_and_an_error_when_none_does(server, fetch, refusal, answer):
    server.overrides[COMMONS] = answer
    harvest = fetch(server)
    assert [image.credit.source for image in harvest.images] == ['Openverse'] * 12
    assert [note.startswith('Wikimedia Commons ') for note in harvest.notes] == [True]
    server.overrides[OPENVERSE] = answer
    error = refusal(server)
    assert error.code == ErrorCode.SOURCE_FAILED
    assert 'Wikimedia Commons' in str(error) and 'Openverse' in str(error)


def test_a_source_that_never_finishes_does_not_hold_up_the_other(server, fetch):
    server.overrides[COMMONS] = TRICKLE
    harvest = fetch(server, timeout=5)
    assert (len(harvest.images), harvest.notes) == (12, ('Wikimedia Commons took longer than web.timeout allows.',))


def test_the_working_source_makes_up_the_whole_number(serve, fetch):
    server = serve(70)
    server.overrides[COMMONS] = replying(500)
    assert len(fetch(server, images=50).images) == 50


def test_disabled_makes_no_request(server, refusal):
    assert (refusal(server, enabled=False).code, server.requests) == (ErrorCode.WEB_DISABLED, [])


@pytest.mark.parametrize('count', [0, 7])
def test_short_results_are_too_few(serve, refusal, count):
    error = refusal(serve(count))
    assert error.code == ErrorCode.TOO_FEW_IMAGES
    assert f'{count} of the 8 images' in str(error)


@pytest.mark.parametrize(('answer', 'code'), [
    (replying(200, b'<html>'), ErrorCode.TOO_FEW_IMAGES),
    (replying(502), ErrorCode.SOURCE_FAILED),
    (replying(429, b'', {'Retry-After': 3600}), ErrorCode.THROTTLED),
    (replying(302, b'', {'Location': 'http://images.test/'}), ErrorCode.NO_NETWORK)])
def test_lost_downloads_give_their_own_code(server, refusal, answer, code):
    server.overrides = {f'{rank:03}.png': answer for rank in range(12)}
    assert refusal(server).code == code


def test_a_lost_download_is_not_blamed_when_it_would_not_have_been_enough(serve, refusal):
    server = serve(4)
    server.overrides['003.png'] = replying(502)
    assert refusal(server).code == ErrorCode.TOO_FEW_IMAGES


def test_no_dns_and_no_connection_are_no_network(server, refusal):
    with socket.socket() as closed:
        closed.bind(('127.0.0.1', 0))
        error = refusal(server, commons_url='http://commons.test/',
                        openverse_url=f'http://127.0.0.1:{closed.getsockname()[1]}/')
    assert error.code == ErrorCode.NO_NETWORK
    assert 'no address for commons.test' in str(error) and 'no connection to 127.0.0.1' in str(error)


def test_a_silent_name_server_does_not_outlast_the_deadline(server, refusal, dns):
    released = threading.Event()
    dns['commons.test'] = lambda: '127.0.0.1' if released.wait(30) else ''
    error = refusal(server, sources=['commons'], commons_url=server.url.replace('127.0.0.1', 'commons.test'), timeout=1)
    released.set()
    assert (error.code, server.requests) == (ErrorCode.NO_NETWORK, [])


def test_the_deadline_keeps_what_has_arrived(serve, fetch):
    server = serve(40)
    server.overrides = {f'{rank:03}.png': TRICKLE for rank in range(12, 40)}
    harvest = fetch(server, timeout=2)
    assert len(harvest.images) >= 8
    assert harvest.notes == (f'{40 - len(harvest.images)} images took longer than web.timeout allows.',)
    assert len(server.requests) < 30


def test_the_deadline_is_named_when_it_causes_a_shortage(serve, refusal):
    error = refusal(serve(delay=30), timeout=1)
    assert error.code == ErrorCode.SOURCE_FAILED and 'web.timeout' in str(error)


def web_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith(('web-', 'downloader'))]


@pytest.mark.parametrize('target', [COMMONS, '002.png'])
@pytest.mark.parametrize('answer', [TRICKLE, SLOW_HEADERS, replying(429, b'', {'Retry-After': 100})])
def test_cancelling_ends_every_request_and_wait(server, refusal, target, answer):
    progress = Progress()

    def cancel_meanwhile(exchange):
        threading.Timer(0.1, progress.cancel.set).start()
        answer(exchange)

    server.overrides[target] = cancel_meanwhile
    assert refusal(server, progress=progress, timeout=600).code == ErrorCode.CANCELLED
    for thread in web_threads():  # the server is still sending, so only the cut can end these
        thread.join(2)
    assert not web_threads()


def test_cancelling_ends_a_tls_handshake(server, refusal):
    progress = Progress()
    with socket.create_server(('127.0.0.1', 0)) as silent:
        threading.Timer(0.4, progress.cancel.set).start()
        error = refusal(server, progress=progress, commons_url=f'https://127.0.0.1:{silent.getsockname()[1]}/')
        for thread in web_threads():
            thread.join(2)
        assert (error.code, web_threads()) == (ErrorCode.CANCELLED, [])
