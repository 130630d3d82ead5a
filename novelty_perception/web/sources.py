"""How each service is asked, and how its reply is read. A source yields one page of hits at a time."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from types import SimpleNamespace
from typing import Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

from icrawler.builtin.bing import BingFeeder, BingParser
from lxml import etree

from novelty_perception.category import Credit
from novelty_perception.web.client import Client
from novelty_perception.web.failures import Cause, Failure

COMMONS, OPENVERSE, BING = 'Wikimedia Commons', 'Openverse', 'Bing'
MAX_TEXT = 300  # characters in a title, an author or a licence
MAX_LINK = 2000

_COMMONS_BUSY = ('ratelimited', 'maxlag', 'cirrussearch-too-busy-error')
_OPENVERSE_PAGE, _OPENVERSE_DEPTH = 20, 240  # the most that an anonymous client may ask for
_BING_PAGE = 20


@dataclass(frozen=True)
class Hit:
    urls: tuple[str, ...]  # copies of one picture, to be tried in order
    credit: Credit


def commons_pages(client: Client, api_url: str, words: str) -> Iterator[list[Hit]]:
    params = {
        'action': 'query', 'format': 'json', 'formatversion': 2, 'generator': 'search',
        'gsrsearch': f'{words} filetype:bitmap', 'gsrnamespace': 6,
        'gsrlimit': 50,  # one request scales no more than this
        'prop': 'imageinfo', 'iiprop': 'url|extmetadata', 'iiurlwidth': 500,  # a standard thumbnail width
        'iiextmetadatafilter': 'Artist|LicenseShortName|LicenseUrl',
    }
    continuation: Mapping[str, object] = {}
    while True:
        reply = _get_json(client, api_url, {**params, **continuation})
        if 'error' in reply:
            code = _text(_field(reply, 'error', 'code'))
            raise Failure(Cause.THROTTLED if code in _COMMONS_BUSY else Cause.BROKEN, f'API error {code}'.strip())
        if not reply.keys() & {'batchcomplete', 'query', 'continue'}:
            raise _not_results()
        pages = _field(reply, 'query', 'pages') or []
        if not isinstance(pages, list):
            raise _not_results()
        pages.sort(key=lambda page: rank if isinstance(rank := _field(page, 'index'), int) else 0)
        yield [hit for page in pages if (hit := _commons_hit(page, api_url))]
        if not isinstance(reply.get('continue'), dict):
            return
        continuation = reply['continue']


def _commons_hit(page: Any, api_url: str) -> Hit | None:
    info = _field(page, 'imageinfo', 0)
    original = _link(_field(info, 'url'), api_url)
    url = _link(_field(info, 'thumburl'), api_url) or original
    credit = Credit(
        COMMONS, title=_text(_field(page, 'title')).removeprefix('File:'),
        author=_html_text(_field(info, 'extmetadata', 'Artist', 'value')),
        license=_html_text(_field(info, 'extmetadata', 'LicenseShortName', 'value')),
        license_url=_link(_field(info, 'extmetadata', 'LicenseUrl', 'value'), api_url),
        page_url=_link(_field(info, 'descriptionurl'), api_url), image_url=original or url)
    return Hit((url,), credit) if url else None


def openverse_pages(client: Client, api_url: str, words: str) -> Iterator[list[Hit]]:
    for page in range(1, _OPENVERSE_DEPTH // _OPENVERSE_PAGE + 1):
        # Never send `mature`: any value, even "false", turns the safe search off.
        reply = _get_json(client, api_url, {'q': words, 'page': page, 'page_size': _OPENVERSE_PAGE})
        if not isinstance(reply.get('results'), list):
            raise _not_results()
        yield [hit for result in reply['results'] if (hit := _openverse_hit(result, api_url))]
        if not isinstance(reply.get('page_count'), int) or page >= reply['page_count']:
            return


def _openverse_hit(result: Any, api_url: str) -> Hit | None:
    # The thumbnail is small, but it has a quota and fails for some providers; the original is on any host.
    urls = tuple(dict.fromkeys(link for key in ('thumbnail', 'url') if (link := _link(_field(result, key), api_url))))
    if not urls or result.get('mature') or result.get('unstable__sensitivity'):
        return None
    code = _text(result.get('license')).upper()
    name = {'': '', 'CC0': 'CC0', 'PDM': 'Public Domain Mark'}.get(code, f'CC {code}')
    return Hit(urls, Credit(
        OPENVERSE, title=_text(result.get('title')), author=_text(result.get('creator')),
        license=f'{name} {_text(result.get("license_version"))}'.strip() if name else '',
        license_url=_link(result.get('license_url'), api_url),
        page_url=_link(result.get('foreign_landing_url'), api_url), image_url=urls[-1]))


def bing_pages(client: Client, words: str) -> Iterator[list[Hit]]:
    """icrawler builds the address and reads the page. Its own threads are not used, since they cannot be stopped."""
    feeder, parser = BingFeeder(1, None, None), BingParser(1, None, None)
    for offset in count(0, _BING_PAGE):
        feeder.feed(quote(words, safe=''), offset, _BING_PAGE, {'type': 'photo'})
        url = feeder.out_queue.get_nowait() + '&adlt=strict'
        page = SimpleNamespace(content=client.get(url, search=True, headers={'Referer': 'https://www.bing.com'}))
        links = []
        with suppress(TypeError):  # the parser stops at a result that has no link
            for task in parser.parse(page):
                links.append(_link(task['file_url'], url))
        if not links:
            return
        yield [Hit((link,), Credit(BING, image_url=link)) for link in links if link]


def _get_json(client: Client, api_url: str, params: Mapping[str, object]) -> dict[str, Any]:
    query = urlencode(params, errors='replace')
    body = client.get(f'{api_url}{"&" if "?" in api_url else "?"}{query}', search=True)
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise _not_results() from error
    if not isinstance(reply, dict):
        raise _not_results()
    return reply


def _not_results() -> Failure:
    return Failure(Cause.BROKEN, 'its reply was not search results; the network may need a login')


def _field(value: Any, *path: str | int) -> Any:
    """A nested value, or None: any field may be missing, and PHP writes an empty object as a list."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def _text(value: object) -> str:
    """One short line that is safe to print and to store."""
    return ' '.join(_printable(value).split())[:MAX_TEXT]


def _html_text(value: object) -> str:
    root = etree.HTML(f'<body>{_printable(value)}</body>')
    etree.strip_elements(root, 'script', 'style', with_tail=False)
    return _text(''.join(root.itertext()))


def _printable(value: object) -> str:
    return re.sub(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff]', ' ', value[:100 * MAX_TEXT]) if isinstance(value, str) else ''


def _link(value: object, base: str) -> str:
    """An absolute http or https address, or nothing."""
    if not isinstance(value, str) or not value.isprintable() or not 0 < len(value) <= MAX_LINK:
        return ''
    try:
        link = urljoin(base, value)
        return link if urlsplit(link).scheme in ('http', 'https') else ''
    except ValueError:
        return ''
