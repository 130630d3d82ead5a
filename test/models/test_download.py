"""Downloads by the real client of the Hugging Face Hub, from a server on loopback."""

import hashlib
import os
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.models import second_look_loader
from novelty_perception.models.weights import ModelFile
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings

CONTENT = b'weights' * 1000
FILE = ModelFile('tests/model', 'a' * 40, 'model.safetensors', hashlib.sha256(CONTENT).hexdigest(), len(CONTENT))
PATIENCE_S = 60


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(self.server.status)
        for name, value in {'X-Repo-Commit': FILE.revision, 'ETag': FILE.sha256, 'Content-Length': FILE.size}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.server.asked.set()
        self.server.may_send.wait(PATIENCE_S)
        self.wfile.write(CONTENT)

    def log_message(self, *_):
        pass


def point_at(monkeypatch, port):
    endpoint = f'http://127.0.0.1:{port}'
    monkeypatch.setenv('HF_ENDPOINT', endpoint)
    monkeypatch.setattr(constants, 'HUGGINGFACE_CO_URL_TEMPLATE',
                        constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint))
    monkeypatch.setattr(constants, 'ENDPOINT', endpoint)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The server. The client's cache is `tmp_path / 'hub'`."""
    with ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        server.status, server.asked, server.may_send = 200, threading.Event(), threading.Event()
        server.may_send.set()
        point_at(monkeypatch, server.server_port)
        monkeypatch.setenv('HF_HUB_CACHE', str(tmp_path / 'hub'))
        monkeypatch.setattr(constants, 'HF_HUB_CACHE', str(tmp_path / 'hub'))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.may_send.set()
        server.shutdown()


def failure(file=FILE):
    with pytest.raises(NoveltyError) as caught:
        file.fetched()
    assert caught.value.code == ErrorCode.MODEL_UNAVAILABLE
    return str(caught.value)


def test_the_part_that_a_killed_download_left_is_removed_but_not_while_it_runs(hub, tmp_path):
    other = replace(FILE, name='other.safetensors', size=2**60)
    hub.may_send.clear()
    program = f'from novelty_perception.models.weights import ModelFile; {FILE!r}.fetched()'
    with subprocess.Popen([sys.executable, '-c', program],
                          env=os.environ | {'PYTHONPATH': str(Path(__file__).parents[2])}) as process:
        try:
            assert hub.asked.wait(PATIENCE_S)
            failure(other)
        finally:
            process.kill()
    assert len(list(tmp_path.rglob('*.incomplete'))) == 1
    hub.may_send.set()
    assert FILE.fetched().read_bytes() == CONTENT
    assert not list(tmp_path.rglob('*.incomplete'))


def test_a_failure_names_its_cause(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(time, 'sleep', lambda _: None)  # the client's own retries
    assert 'MB free' in failure(replace(FILE, size=2**60)) and not hub.asked.is_set()
    for hub.status in (403, 503):
        assert f'HTTP {hub.status}' in failure()
    with socket.socket() as closed:
        closed.bind(('127.0.0.1', 0))
        point_at(monkeypatch, closed.getsockname()[1])
        assert 'Connection refused' in failure()
    (tmp_path / 'file').touch()
    monkeypatch.setattr(constants, 'HF_HUB_CACHE', str(tmp_path / 'file/hub'))
    assert 'file/hub: Not a directory' in failure()


@pytest.fixture
def failing(hub, monkeypatch):
    """A loader in the background whose download has failed, its thread, and the event that it sets when it is done."""
    for name in ('SIGLIP2', 'SIGLIP2_TOKENIZER'):
        monkeypatch.setattr(second_look_loader, name, FILE)
    monkeypatch.setattr(second_look_loader, '_siglip2', lambda weights, *_: weights.read_bytes())
    monkeypatch.setattr(second_look_loader, 'FIRST_PAUSE_S', 0.01)
    hub.status, tries, done = 403, threading.Semaphore(0), threading.Event()
    loader = second_look_loader.SecondLookLoader(Settings(), Progress(lambda *_: tries.release()))
    loader.waits, others = False, set(threading.enumerate())
    loader.start(then=done.set)
    thread, = (one for one in set(threading.enumerate()) - others if one.name == 'second looks')
    try:
        assert tries.acquire(timeout=PATIENCE_S) and tries.acquire(timeout=PATIENCE_S)
        yield loader, thread, done
    finally:
        loader.stop()
        thread.join(PATIENCE_S)


def test_a_failed_download_is_tried_again_in_the_background(hub, failing):
    loader, _, done = failing
    assert 'HTTP 403' in loader.problem and not loader.is_loaded
    hub.status = 200
    assert done.wait(PATIENCE_S) and loader.is_loaded and loader.problem == ''


def test_a_loader_that_is_stopped_tries_no_more(failing):
    loader, thread, done = failing
    loader.stop()
    thread.join(PATIENCE_S)
    assert not thread.is_alive() and not done.is_set()
