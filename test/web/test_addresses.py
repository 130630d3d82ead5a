"""The guard against private addresses, proxies and TLS. Only the tests' own loopback servers are ever contacted."""

import base64
import select
import socket
import ssl
import subprocess

import pytest
from support.search_server import COMMONS, Exchange, SearchServer

from novelty_perception.errors import ErrorCode
from novelty_perception.web import addresses

REFUSED = ('1 image pointed at a private or local address.',)


@pytest.mark.parametrize('address', [
    '127.0.0.1', '0.0.0.0', '10.1.2.3', '172.16.0.1', '192.168.1.1', '169.254.1.1', '100.64.0.1', '224.0.0.1',
    '255.255.255.255', '::', '::1', 'fe80::1%eth0', 'fd00::1', 'fec0::1', 'ff0e::1', '::ffff:10.0.0.1', '::10.0.0.1',
    '64:ff9b::10.0.0.1', '2002:c0a8:101::1'])
def test_private_and_local_addresses(address):
    assert not addresses.is_public(address)


@pytest.mark.parametrize('address', ['198.35.26.112', '2620:0:863::1', '::ffff:198.35.26.112', '64:ff9b::c623:1a70'])
def test_public_addresses(address):
    assert addresses.is_public(address)


@pytest.mark.parametrize(('name', 'public'), [
    ('printer', False), ('printer.', False), ('arm.local', False), ('db.internal.', False), ('example.org', True)])
def test_local_names(name, public):
    assert addresses.is_public_name(name) is public


def link_first_result(server, url):
    def answer(exchange):
        status, reply = server.commons(exchange.asked.params)
        reply['query']['pages'][-1]['imageinfo'][0]['thumburl'] = url
        exchange.send_json(status, reply)
    server.overrides[COMMONS] = answer


@pytest.fixture
def neighbour(serve):
    """A server on a local address that the operator did not configure."""
    return serve(prefix='n', host='127.0.0.2')


@pytest.mark.parametrize('host', ['127.0.0.2', 'photos.test', '127.0.0.1@127.0.0.2'])
@pytest.mark.parametrize('redirected', [False, True])
def test_a_result_on_a_local_address_is_never_requested(server, neighbour, fetch, dns, host, redirected):
    dns['photos.test'] = '127.0.0.2'
    url = neighbour.url.replace('127.0.0.2', host) + '/files/cat/n000.png'
    if redirected:
        server.overrides['000.png'] = lambda exchange: exchange.send(302, b'', {'Location': url})
    else:
        link_first_result(server, url)
    harvest = fetch(server)
    assert (len(harvest.images), harvest.notes, neighbour.requests) == (11, REFUSED, [])


def test_a_search_may_not_redirect_to_a_local_address(server, neighbour, refusal):
    server.overrides[COMMONS] = lambda exchange: exchange.send(302, b'', {'Location': neighbour.url + exchange.path})
    assert (refusal(server, sources=['commons']).code, neighbour.requests) == (ErrorCode.SOURCE_FAILED, [])


@pytest.mark.parametrize(('sources', 'notes'), [(['commons', 'openverse'], ()), (['commons'], REFUSED)])
def test_the_host_of_a_source_is_allowed_while_it_is_in_use(server, neighbour, fetch, sources, notes):
    link_first_result(server, neighbour.url + '/files/cat/n000.png')
    assert fetch(server, sources=sources, openverse_url=neighbour.settings['web.openverse_url']).notes == notes


def test_the_address_checked_is_the_address_connected_to(serve, server, fetch, dns, monkeypatch):
    public, answers = serve(prefix='p', host='127.0.0.3'), ['127.0.0.3']
    monkeypatch.setattr(addresses, 'is_public', lambda address: address == '127.0.0.3')
    dns['photos.test'] = lambda: answers.pop() if answers else '127.0.0.2'
    link_first_result(server, public.url.replace('127.0.0.3', 'photos.test') + '/files/cat/p000.png')
    assert (fetch(server).notes, len(public.requests)) == ((), 1)


@pytest.fixture
def proxy(serve, monkeypatch):
    """A forwarding proxy that needs a login, behind which every host has the pictures of cats."""
    server = serve(host='127.0.0.4')
    monkeypatch.setenv('http_proxy', server.url.replace('//', '//robot:p%40ss@'))
    server.url = 'http://mirror.test'
    return server


def test_everything_goes_through_the_proxy_with_no_local_dns(proxy, fetch):
    link_first_result(proxy, 'http://photos.test/files/cat/000.png')
    harvest = fetch(proxy)
    assert (len(harvest.images), harvest.notes) == (12, ())
    assert {request.headers['Host'] for request in proxy.requests} == {'mirror.test', 'photos.test'}
    assert {request.headers['Proxy-Authorization'] for request in proxy.requests} == {
        'Basic ' + base64.b64encode(b'robot:p@ss').decode()}


@pytest.mark.parametrize('host', ['photos.test', 'printer', 'arm.local'])
def test_the_proxy_is_not_asked_for_a_local_host(proxy, fetch, dns, host):
    dns['photos.test'] = '127.0.0.2'
    link_first_result(proxy, f'http://{host}/files/cat/000.png')
    assert fetch(proxy).notes == REFUSED
    assert {request.headers['Host'] for request in proxy.requests} == {'mirror.test'}


@pytest.mark.parametrize('host', ['127.0.0.1', 'inside.test'])
def test_loopback_and_no_proxy_hosts_are_reached_directly(proxy, server, fetch, dns, monkeypatch, host):
    dns['inside.test'] = '127.0.0.1'
    monkeypatch.setenv('no_proxy', 'inside.test')
    server.url = server.url.replace('127.0.0.1', host)
    assert (len(fetch(server).images), proxy.requests) == (12, [])


@pytest.mark.parametrize('address', ['robot:example@proxy.test:3128', 'socks5://robot:example@proxy.test'])
def test_an_unusable_proxy_is_named_without_its_password(proxy, refusal, monkeypatch, address):
    monkeypatch.setenv('http_proxy', address)
    error = refusal(proxy)
    assert error.code == ErrorCode.NO_NETWORK
    assert 'prox' in str(error).partition(';')[0] and 'example' not in str(error)


@pytest.fixture
def secure(server, tmp_path, dns):
    """The same pictures at https://mirror.test, under a certificate made for this test."""
    certificate, key = tmp_path / 'certificate.pem', tmp_path / 'key.pem'
    subprocess.run(
        ['openssl', 'req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-subj',
         '/CN=mirror.test', '-addext', 'subjectAltName=DNS:mirror.test', '-keyout', key, '-out', certificate],
        check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    site = SearchServer(server.root, tls=tls)
    site.url, site.certificate = site.url.replace('127.0.0.1', 'mirror.test'), str(certificate)
    dns['mirror.test'] = dns['other.test'] = '127.0.0.1'
    with site:
        yield site


def test_certificates_are_checked(secure, fetch, refusal, monkeypatch):
    assert 'certificates' in str(refusal(secure))
    monkeypatch.setenv('SSL_CERT_FILE', secure.certificate)
    assert len(fetch(secure).images) == 12
    secure.url = secure.url.replace('mirror.test', 'other.test')
    assert 'certificates' in str(refusal(secure))


def test_https_is_tunnelled_through_the_proxy(secure, neighbour, fetch, dns, monkeypatch):
    tunnels = []

    def tunnel(exchange):
        tunnels.append(exchange.path)
        exchange.close_connection = True
        with socket.create_connection(('127.0.0.1', int(secure.url.rpartition(':')[2]))) as far:
            exchange.wfile.write(b'HTTP/1.1 200 OK\r\n\r\n')
            other_end = {far: exchange.connection, exchange.connection: far}
            while data := (ready := select.select(list(other_end), [], [])[0][0]).recv(65536):
                other_end[ready].sendall(data)

    monkeypatch.setattr(Exchange, 'do_CONNECT', tunnel, raising=False)
    monkeypatch.setenv('https_proxy', neighbour.url)
    monkeypatch.setenv('SSL_CERT_FILE', secure.certificate)
    del dns['mirror.test']
    assert len(fetch(secure).images) == 12
    assert set(tunnels) == {secure.url.removeprefix('https://')}
