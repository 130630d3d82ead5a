"""A loopback stand-in for Wikimedia Commons and Openverse, with their paging, limits and reply shapes."""

import gzip
import json
import math
import mimetypes
import ssl
import threading
import uuid
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlsplit

COMMONS = '/w/api.php'
OPENVERSE = '/v1/images/'
LICENSE_URL = 'https://creativecommons.org/licenses/by/2.0/'


@dataclass(frozen=True)
class Request:
    path: str
    params: dict[str, str]
    headers: Message


class SearchServer:
    """Serves `root/<query with spaces as underscores>/*`, ranked by file name, from both services.

    Both list every file under the same original address, as they do for a photo that Openverse took from Commons.
    `delay` is seconds per image. To misbehave, map a path or file name in `overrides` to a function of the `Exchange`.
    """

    def __init__(self, root, delay=0.0, host='127.0.0.1', tls=None):
        self.root = Path(root)
        self.delay = delay
        self.requests = []
        self.overrides = {}
        self.narrow = set()  # names of files too small to be scaled, whose thumbnail on Commons is the original
        self.closing = threading.Event()
        self._thumbnails = {}
        self._http = ThreadingHTTPServer((host, 0), Exchange)
        self._http.site = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True)
        self.url = f'{"https" if tls else "http"}://{host}:{self._http.server_port}'

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()

    @property
    def settings(self):
        return {'web.commons_url': self.url + COMMONS, 'web.openverse_url': self.url + OPENVERSE}

    def commons(self, params):
        """The status and JSON of a Commons search."""
        expected = {'action': 'query', 'format': 'json', 'formatversion': '2', 'generator': 'search',
                    'gsrnamespace': '6', 'prop': 'imageinfo'}
        if not params.get('gsrsearch') or any(params.get(key) != value for key, value in expected.items()):
            return 200, {'error': {'code': 'badvalue', 'info': 'This is not a search for files.'}}
        files = self._files(params['gsrsearch'].replace('filetype:bitmap', ''))
        start, limit = int(params.get('gsroffset', 0)), int(params.get('gsrlimit', 10))
        pages = [self._commons_page(file, rank, params) for rank, file in enumerate(files, 1)][start:start + limit]
        for page in pages[50:]:  # one request scales at most 50 images
            del page['imageinfo']
        reply = {'batchcomplete': True}
        if start + limit < len(files):
            reply['continue'] = {'gsroffset': start + limit, 'continue': 'gsroffset||'}
        if pages:
            reply['query'] = {'pages': pages[::-1]}  # only `index` gives the rank
        return 200, reply

    def openverse(self, params):
        """The status and JSON of an anonymous Openverse search."""
        page, size = int(params.get('page', 1)), int(params.get('page_size', 20))
        if size > 20:
            return 401, {'detail': 'page_size may not exceed 20 for anonymous requests'}
        if page * size > 240:
            return 401, {'detail': 'pagination depth may not exceed 240 for anonymous requests'}
        files = self._files(params.get('q', '')[:200])[:240]
        results = [self._openverse_result(file) for file in files[(page - 1) * size:page * size]]
        return 200, {'result_count': len(files), 'page_count': math.ceil(len(files) / size), 'page_size': size,
                     'page': page, 'results': results}

    def file_at(self, path):
        """The file behind an original's or a thumbnail's path, or None."""
        if path.startswith(('/files/', '/thumb/')):
            folder, _, name = path.split('/', 2)[2].partition('/')
            return next((file for file in self._files(folder) if file.name == name), None)
        return self._thumbnails.get(path)

    def _files(self, query):
        wanted = '_'.join(query.lower().split())
        folders = [folder for folder in self.root.iterdir() if folder.is_dir() and folder.name.lower() == wanted]
        return sorted(file for folder in folders for file in folder.iterdir() if file.is_file())

    def _link(self, kind, file):
        return f'{self.url}/{kind}/{quote(file.parent.name)}/{quote(file.name)}'

    def _commons_page(self, file, rank, params):
        metadata = {'Artist': '<a href="/wiki/User:Test">Test &amp; Co</a>', 'LicenseShortName': 'CC BY 2.0',
                    'LicenseUrl': LICENSE_URL}
        info = {'size': file.stat().st_size, 'width': 640, 'height': 480, 'mime': mimetypes.guess_type(file)[0],
                'url': self._link('files', file) + '?utm_source=commons', 'descriptionurl': self._link('wiki', file),
                'extmetadata': {key: {'value': text, 'source': 'commons-desc-page'} for key, text in metadata.items()}}
        if 'iiurlwidth' in params:
            kind = 'files' if file.name in self.narrow else 'thumb'
            info.update(thumburl=self._link(kind, file) + '?utm_source=commons', thumbwidth=500, thumbheight=375)
        return {'pageid': 1000 + rank, 'ns': 6, 'title': f'File:{file.name}', 'index': rank,
                'imagerepository': 'local', 'imageinfo': [info]}

    def _openverse_result(self, file):
        identifier = str(uuid.uuid5(uuid.NAMESPACE_URL, self._link('files', file)))
        thumbnail = f'{OPENVERSE}{identifier}/thumb/'
        self._thumbnails[thumbnail] = file
        return {'id': identifier, 'title': file.name, 'foreign_landing_url': self._link('photos', file),
                'url': self._link('files', file), 'thumbnail': self.url + thumbnail, 'creator': 'Test & Co',
                'creator_url': None, 'license': 'by', 'license_version': '2.0', 'license_url': LICENSE_URL,
                'provider': 'flickr', 'source': 'flickr', 'category': None, 'filesize': None, 'filetype': None,
                'tags': [], 'attribution': f'"{file.name}" by Test & Co is licensed under CC BY 2.0.',
                'fields_matched': ['title'], 'mature': False, 'height': None, 'width': None,
                'unstable__sensitivity': []}


class Exchange(BaseHTTPRequestHandler):
    """One request, and the means to answer it."""

    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):  # clients hang up on purpose
            super().handle()

    def do_GET(self):
        self.site = self.server.site
        parts = urlsplit(self.path)
        self.asked = Request(unquote(parts.path), dict(parse_qsl(parts.query)), self.headers)
        self.site.requests.append(self.asked)
        self.file = self.site.file_at(self.asked.path)
        override = self.site.overrides.get(self.asked.path) or self.site.overrides.get(self.file and self.file.name)
        (override or Exchange.answer)(self)

    def answer(self):
        """Reply as the real service would."""
        if self.asked.path == COMMONS:
            self.send_json(*self.site.commons(self.asked.params))
        elif self.asked.path == OPENVERSE:
            self.send_json(*self.site.openverse(self.asked.params))
        elif self.file:
            self.site.closing.wait(self.site.delay)
            self.send(200, self.file.read_bytes(), {'Content-Type': mimetypes.guess_type(self.file)[0] or 'image/jpeg'})
        else:
            self.send(404, b'Not found')

    def send_json(self, status, reply, headers=None):
        body, headers = json.dumps(reply).encode(), {'Content-Type': 'application/json', **(headers or {})}
        if 'gzip' in self.headers.get('Accept-Encoding', ''):
            body, headers['Content-Encoding'] = gzip.compress(body), 'gzip'
        self.send(status, body, headers)

    def send(self, status, body=b'', headers=None):
        self.send_response(status)
        for name, value in {'Content-Length': len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Keep test output quiet; `requests` is the record."""
