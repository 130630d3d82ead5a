"""Rate limits, within one call and across calls."""

import time
from email.utils import formatdate
from threading import Semaphore

import pytest
from support.search_server import COMMONS, OPENVERSE, Exchange

from novelty_perception.errors import ErrorCode
from novelty_perception.web import limits


@pytest.mark.parametrize(('target', 'status'), [(COMMONS, 429), ('003.png', 503)])
def test_a_short_retry_after_is_waited_out(server, fetch, target, status):
    times = []

    def refuse_once(exchange):
        times.append(time.monotonic())
        exchange.answer() if len(times) > 1 else exchange.send(status, b'Slow down', {'Retry-After': 1})

    server.overrides[target] = refuse_once
    harvest = fetch(server, sources=['commons'])
    assert (len(harvest.images), harvest.notes) == (12, ())
    assert times[1] - times[0] >= 1


def test_a_long_retry_after_is_remembered_by_later_calls(server, fetch, refusal):
    server.overrides[OPENVERSE] = lambda exchange: exchange.send(429, b'', {'Retry-After': 3600})
    error = refusal(server, sources=['openverse'])
    assert error.code == ErrorCode.THROTTLED and 'for another 3' in str(error)
    assert fetch(server).notes[0].startswith('Openverse hit a rate limit')
    assert [request.path for request in server.requests].count(OPENVERSE) == 1


def test_a_host_that_keeps_refusing_is_left_alone(server, refusal):
    server.overrides[COMMONS] = lambda exchange: exchange.send(429, b'', {'Retry-After': 1})
    assert (refusal(server, sources=['commons']).code, len(server.requests)) == (ErrorCode.THROTTLED, 3)


def test_throttling_inside_http_200_is_throttling(server, refusal):
    server.overrides[COMMONS] = lambda exchange: exchange.send_json(200, {'error': {'code': 'ratelimited'}})
    assert refusal(server, sources=['commons']).code == ErrorCode.THROTTLED


@pytest.mark.parametrize(('source', 'host', 'allowance'), [
    ('commons', 'commons.wikimedia.org', 10), ('openverse', 'api.openverse.org', 20)])
def test_published_allowances_hold_across_calls(serve, refusal, monkeypatch, source, host, allowance):
    server, published = serve(0), limits.published_rates
    monkeypatch.setattr(limits, 'published_rates', lambda _, *rest: published(host, *rest))
    codes = [refusal(server, sources=[source]).code for _ in range(allowance + 1)]
    assert codes == [ErrorCode.TOO_FEW_IMAGES] * allowance + [ErrorCode.THROTTLED]
    assert len(server.requests) == allowance


def test_an_allowance_returns_as_its_window_passes(monkeypatch):
    gate, waits = limits.Gate(Semaphore()), []
    for now in (100, 110, 120, 160, 161):
        with monkeypatch.context() as patch:
            patch.setattr(limits.time, 'monotonic', lambda now=now: now)
            waits.append(gate.admit([(2, 60.0)]))
    assert waits == [0, 0, 40, 0, 9]


def test_one_host_serves_two_downloads_at_once(server, fetch):
    active, counts = [], []

    def count(exchange):
        active.append(exchange)
        counts.append(len(active))
        time.sleep(0.05)
        active.remove(exchange)
        Exchange.answer(exchange)

    server.overrides = {f'{rank:03}.png': count for rank in range(12)}
    fetch(server)
    assert max(counts) == 2


@pytest.mark.parametrize('host', ['thumb.wikimedia.org', 'upload.wikimedia.org'])
def test_wikimedias_images_share_their_slots_but_not_their_pauses(host):
    original = limits.gate_for('upload.wikimedia.org', None, '/wikipedia/commons/a/ab/Mug.jpg', search=False)
    thumbnail = limits.gate_for(host, None, '/wikipedia/commons/thumb/a/ab/Mug.jpg/500px-Mug.jpg', search=False)
    original.close_for(600)
    assert thumbnail.slots is original.slots and original.admit(()) > 0 == thumbnail.admit(())


def test_a_throttled_original_stops_no_thumbnail(serve, fetch):
    server = serve(40)
    server.narrow = {'009.png', '020.png'}
    server.overrides['/files/cat/009.png'] = lambda exchange: exchange.send(429, b'', {'Retry-After': 600})
    server.overrides['/files/cat/020.png'] = server.overrides['/files/cat/009.png']
    for _ in range(2):
        assert len(fetch(server, sources=['commons']).images) == 38
    assert [request.path for request in server.requests].count('/files/cat/009.png') == 1


@pytest.mark.parametrize(('header', 'seconds'), [
    ('30', 30), ('0', 1), ('-4', 1), ('', 5), ('soon', 5), ('nan', 5), ('1e99', 86400),
    ('Mon, 01 Jan 2001 00:00:00 GMT', 1)])
def test_retry_after_values(header, seconds):
    assert limits.retry_after(header) == seconds


def test_retry_after_as_a_date():
    assert limits.retry_after(formatdate(time.time() + 600, usegmt=True)) == pytest.approx(600, abs=10)
