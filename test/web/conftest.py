import gc
import os
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.search_server import SearchServer

from novelty_perception.errors import NoveltyError
from novelty_perception.progress import Progress
from novelty_perception.settings import Settings
from novelty_perception.web import fetch_images, limits


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """Names that resolve, each to a loopback address. Nothing else does, so no test can leave this computer."""
    names, real = {}, socket.getaddrinfo

    def look_up(host, *args, **kwargs):
        address = names.get(host, host)
        address = address() if callable(address) else address
        if not address.startswith('127.0.0.'):
            raise socket.gaierror(socket.EAI_NONAME, 'Name or service not known')
        return real(address, *args, **kwargs)

    monkeypatch.setattr(socket, 'getaddrinfo', look_up)
    for name in [name for name in os.environ if name.lower().endswith('_proxy')]:
        monkeypatch.delenv(name)
    return names


@pytest.fixture(autouse=True)
def fresh_limits(monkeypatch):
    monkeypatch.setattr(limits, '_gates', {})
    monkeypatch.setattr(limits, '_slots', {})


@pytest.fixture(autouse=True)
def leaks_nothing():
    """Every test also checks that no thread or file outlives it, even with the garbage collector off."""
    threads, files = set(threading.enumerate()), len(list(Path('/proc/self/fd').iterdir()))
    gc.disable()
    yield
    started = set(threading.enumerate()) - threads
    for thread in started:
        thread.join(2)
    still_open = len(list(Path('/proc/self/fd').iterdir()))
    gc.enable()
    assert not [thread for thread in started if thread.is_alive()]
    assert still_open <= files


@pytest.fixture
def serve(tmp_path_factory, leaks_nothing):
    """Starts a server that has `count` distinct red pictures of 'cat', named PREFIX000.png and so on."""
    with ExitStack() as stack:
        def start(count=12, prefix='', folder='cat', **options):
            root = tmp_path_factory.mktemp('site')
            (root / folder).mkdir()
            for rank in range(count):
                colour = np.full((48, 64, 3), (250, rank % 256, rank // 256 + sum(prefix.encode()) % 128), np.uint8)
                Image.fromarray(colour).save(root / folder / f'{prefix}{rank:03}.png')
            return stack.enter_context(SearchServer(root, **options))
        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def fetch():
    def run(server, query='cat', progress=None, **web):
        settings = Settings().updated({**server.settings, **{f'web.{key}': value for key, value in web.items()}})
        return fetch_images(query, settings.web, progress or Progress())
    return run


@pytest.fixture
def refusal(fetch):
    """The error of a fetch that must fail."""
    def run(*args, **kwargs):
        with pytest.raises(NoveltyError) as caught:
            fetch(*args, **kwargs)
        return caught.value
    return run
