"""Any endpoint: retries, limits, what stops a run, keys, proxies and certificates."""

import asyncio
import gzip
import logging
import random
import ssl
import subprocess
import sys
import time
from base64 import b64encode
from collections import Counter
from contextlib import suppress

import pytest
import trustme
from pydantic import ValidationError
from server import Reply, Server, drop, error

from evalflow.errors import CallError, EndpointError, InputError, RunStopped
from evalflow.transport import Connections, EndpointSettings

KEY = "sk-test-0123456789abcdefghij"
OK = {"ok": True}


@pytest.fixture(autouse=True)
def _first_call_goes_alone(monkeypatch):
    """However busy the machine, so that requests can be counted."""
    monkeypatch.setattr("evalflow.transport.health._HEAD_START", 60)


def post(url, rows=1, workers=32, read=lambda data: data, vouched=False, **settings):
    """Return each row's reply or error, and the usage."""

    async def run():
        queue, outcomes = iter(range(rows)), {}
        async with Connections() as connections:
            chosen = EndpointSettings(base_url=url, **{"backoff": 0.001, **settings})
            endpoint = connections.endpoint(chosen, "target")
            if vouched:
                connections.vouch("target")

            async def work():
                for row in queue:
                    try:
                        outcomes[row] = await endpoint.post("", {"row": row}, read)
                    except (CallError, RunStopped) as failure:
                        outcomes[row] = failure

            await asyncio.gather(*(work() for _ in range(workers)))
        return [outcomes[row] for row in range(rows)], connections.usage().get("target")

    return asyncio.run(run())


def once(url, **settings):
    [outcome], _ = post(url, **settings)
    return outcome


def failed(outcomes):
    return {row: type(o) for row, o in enumerate(outcomes) if isinstance(o, Exception)}


def together(server, width, alone=0):
    """A handler that, after `alone` replies, gives none until `width` calls are in flight."""
    full = asyncio.Event()

    async def handler(request):
        if server.in_flight == width:
            full.set()
        if len(server.requests) > alone:
            await full.wait()
        return Reply(OK, delay=0.01)

    return handler


@pytest.fixture
def sleeps(monkeypatch):
    """The waits of a second or more that were asked for, which are skipped."""
    asked, sleep = [], asyncio.sleep

    async def skip(seconds):
        asked.extend([seconds] * (seconds >= 1))
        await sleep(0 if seconds >= 1 else seconds)

    monkeypatch.setattr(asyncio, "sleep", skip)
    return asked


def test_random_failures_lose_no_row_and_serve_none_twice(server):
    chance, served = random.Random(0), Counter()

    def handler(request):
        if len(server.requests) <= 3 or chance.random() < 0.2:
            return chance.choice([error(429), error(500), drop()])
        served[request.json["row"]] += 1
        return Reply(request.json, delay=0.02)

    server.handler = handler
    replies, usage = post(server.url, 2000, workers=128, concurrency=64)
    assert [reply.value["row"] for reply in replies] == list(range(2000))
    assert set(served.values()) == {1}
    assert (usage.calls, usage.retries) == (2000, len(server.requests) - 2000)
    assert usage.cost is None


def test_a_slow_first_call_does_not_hold_back_the_rest(server, monkeypatch):
    monkeypatch.setattr("evalflow.transport.health._HEAD_START", 0.01)
    server.handler = together(server, 2)
    assert not failed(post(server.url, 2, timeout=30, retries=0)[0])


def test_connections_are_kept_open_and_concurrency_is_held(server):
    server.handler = together(server, 4, alone=1)
    post(server.url, 40, concurrency=4)
    assert server.most_in_flight == server.connections == 4


def test_callers_of_one_address_share_its_limits(server):
    server.handler = together(server, 3, alone=1)

    async def run():
        async with Connections() as connections:
            settings = EndpointSettings(base_url=server.url, concurrency=3)
            both = [connections.endpoint(settings, account) for account in ("judge", "target")]
            await asyncio.gather(*(each.post("x", {}, dict) for each in both * 10))
        return {account: usage.calls for account, usage in connections.usage().items()}

    assert asyncio.run(run()) == {"judge": 10, "target": 10}
    assert server.most_in_flight == 3


def test_concurrency_backs_off_on_429_and_recovers(server):
    widths = []

    def handler(request):
        widths.append(server.in_flight)
        busy = len(widths) < 100 and server.in_flight > 3
        return error(429) if busy else Reply(OK, delay=0.01)

    server.handler = handler
    outcomes, _ = post(server.url, 400, concurrency=16)
    assert not failed(outcomes)
    assert sum(width > 3 for width in widths[40:99]) < 15
    assert max(widths[100:]) == 16


def test_a_429_uses_no_retry_while_others_are_served(server):
    def handler(request):
        unlucky = request.json["row"] == 1 and len(server.requests) < 30
        return error(429, headers={"retry-after-ms": "40"}) if unlucky else OK

    server.handler = handler
    outcomes, usage = post(server.url, 30, workers=2, retries=1, requests_per_minute=6000)
    assert not failed(outcomes)
    assert usage.retries > 1


@pytest.mark.parametrize("limit", [{"requests_per_minute": 3000}, {"tokens_per_minute": 9000}])
def test_a_rate_spaces_the_calls(server, limit):
    server.script(OK)
    started = time.monotonic()
    post(server.url, 11, **limit)
    assert time.monotonic() - started >= 10 * 0.02


def test_the_deadline_and_the_latency_leave_out_the_queue(server):
    server.script(Reply(OK, delay=0.03))
    replies, _ = post(server.url, 25, concurrency=1, timeout=0.6, retries=0)
    assert all(0.03 <= reply.seconds < 0.6 for reply in replies)


def test_a_slow_reply_is_tried_three_times(server):
    server.script(Reply(OK, delay=60))
    outcome = once(server.url, timeout=0.05)
    assert isinstance(outcome, CallError)
    assert str(outcome) == "no reply within the timeout of 0.05 s, after 3 attempts"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "7", "retry-after-ms": "2500"}, 2.5),
        (
            {
                "Retry-After": "Mon, 01 Jan 2024 00:00:30 GMT",
                "Date": "Mon, 01 Jan 2024 00:00:00 GMT",
            },
            30,
        ),
        ({"Retry-After": "Mon, 01 Jan 2024 00:00:30 GMT"}, 0),
        ({"Retry-After": "soon"}, 0),
        ({"Retry-After": "nan"}, 0),
    ],
)
def test_retry_after_is_obeyed(server, sleeps, headers, seconds):
    server.script(error(429, headers=headers), OK)
    assert once(server.url).value == OK
    assert seconds <= sum(sleeps) <= seconds * 1.1


def test_backoff_doubles_up_to_a_cap(server, sleeps):
    server.script(error(503, "Loading model"))
    outcome = once(server.url, backoff=2, retries=7)
    assert str(outcome) == "HTTP 503, after 8 attempts: Loading model"
    for waited, most in zip(sleeps, [2, 4, 8, 16, 32, 64, 64], strict=True):
        assert most / 2 <= waited <= most


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (error(401, "Incorrect API key provided", code="invalid_api_key"), "api_key_env"),
        (Reply([{"error": {"message": "API key not valid."}}], 400), "api_key_env"),
        (error(403, "Access denied due to firewall rules."), "api_key_env"),
        (error(404, "The model `x` does not exist", code="model_not_found"), "model's name"),
        (error(404, "No such deployment.", code="DeploymentNotFound"), "model's name"),
        (Reply({"error": "model 'x' not found"}, 404), "model's name"),
        (error(400, "invalid model ID"), "model's name"),
        (Reply("404 page not found", 404), "/v1"),
        (
            error(429, "No.", type="insufficient_quota", code="project_spend_limit_exceeded"),
            "quota",
        ),
        (error(429, "You exceeded your current quota, please check your plan."), "used up"),
        (error(402, "Add credits."), "quota"),
        (error(429, headers={"Retry-After": "86400"}), "1440 minutes"),
    ],
)
def test_wrong_settings_stop_every_call_after_one_request(server, reply, advice):
    server.script(reply)
    outcomes, _ = post(server.url, 100)
    assert set(failed(outcomes).values()) == {EndpointError}
    assert len(server.requests) == 1
    assert all(part in str(outcomes[-1]) for part in (server.url, str(reply.status), advice))


def test_a_minutes_quota_is_waited_out(server):
    server.script(error(429, "You exceeded your current quota.\nPlease retry in 2s."), OK)
    assert once(server.url).value == OK


@pytest.mark.parametrize(
    "reply",
    [
        error(400, "Reduce the length of the messages.", code="context_length_exceeded"),
        error(400, "The request does not fit.", type="exceed_context_size_error"),
        Reply({"object": "error", "message": "This model's maximum context length is 8"}, 400),
        error(400, "The prompt was filtered.", code="content_filter"),
        error(429, "Request too large for this model on tokens per min."),
        Reply({"detail": [{"loc": ["body", "query"], "msg": "Too short"}]}, 422),
        Reply("<h1>Too large</h1>", 413),
    ],
)
def test_a_row_that_is_turned_down_fails_alone_and_at_once(server, reply):
    bad = [0, *range(10, 40)]
    server.handler = lambda request: reply if request.json["row"] in bad else OK
    outcomes, _ = post(server.url, 50)
    assert failed(outcomes) == dict.fromkeys(bad, CallError)
    assert len(server.requests) == 50


def test_rows_that_crash_the_server_fail_alone(server):
    server.handler = lambda request: error(500) if request.json["row"] % 20 == 0 else OK
    outcomes, _ = post(server.url, 100, workers=2, backoff=0)
    assert failed(outcomes) == dict.fromkeys(range(0, 100, 20), CallError)


def test_many_such_rows_together_stop_nothing_and_cost_the_next_no_retry(server):
    def handler(request):
        unlucky = request.json["row"] == 40 and server.requests[-2].json["row"] != 40
        return error(503) if unlucky else error(500) if 1 <= request.json["row"] < 40 else OK

    server.handler = handler
    outcomes, _ = post(server.url, 50, workers=1, backoff=0)
    assert failed(outcomes) == dict.fromkeys(range(1, 40), CallError)
    assert len(server.requests) < 100


def test_only_500s_from_the_start_stop_the_run(server):
    server.script(error(500))
    assert isinstance(post(server.url, 100)[0][-1], EndpointError)


@pytest.mark.parametrize(("status", "rows"), [(403, 5), (422, 50), (500, 50)])
def test_bad_rows_left_over_from_a_cached_run_do_not_stop_it(server, status, rows):
    server.script(error(status))
    assert set(failed(post(server.url, rows, vouched=True)[0]).values()) == {CallError}


@pytest.mark.parametrize("served", [0, 30])
@pytest.mark.parametrize("reply", [error(502), drop(), Reply("<html>Sign in</html>"), error(404)])
def test_an_endpoint_that_serves_nobody_stops_the_run(server, reply, served):
    server.script(*[OK] * served, reply)
    outcomes, _ = post(server.url, 200, workers=8)
    assert isinstance(outcomes[-1], EndpointError)
    assert len(server.requests) < served + 120
    assert len(outcomes) - len(failed(outcomes)) == served


def test_a_request_that_is_always_rejected_stops_the_run(server):
    server.script(error(400, "Unrecognized request argument supplied: sead"))
    outcomes, _ = post(server.url, 100)
    assert "sead. 20 calls in a row have failed." in str(outcomes[-1])
    assert len(server.requests) == 20


@pytest.mark.parametrize("served", [0, 30])
def test_a_server_that_is_gone_stops_the_run(server, served):
    server.handler = lambda request: server.die() or drop() if len(server.requests) > served else OK
    outcomes, usage = post(server.url, 100, workers=8)
    assert set(failed(outcomes).values()) == {EndpointError}
    assert "cannot connect" in str(outcomes[-1])
    assert usage.retries < 8 * 10


def test_a_stop_ends_waits_and_lets_calls_in_flight_finish(server):
    later = error(429, headers={"Retry-After": "200"})
    replies = [OK, later, Reply(OK, delay=0.3), error(401, delay=0.1)]
    server.handler = lambda request: replies[request.json["row"]]
    assert failed(post(server.url, 4)[0]) == {1: EndpointError, 3: EndpointError}


def test_outside_a_run_a_stop_is_not_final(server):
    server.script(error(401), OK)

    async def run():
        connections = Connections()
        endpoint = connections.endpoint(EndpointSettings(base_url=server.url), "judge")
        with pytest.raises(EndpointError):
            await endpoint.post("", {}, dict)
        reply = await endpoint.post("", {}, dict)
        await connections.aclose()
        return reply.value

    assert asyncio.run(run()) == OK


def test_what_read_raises_decides_whether_to_ask_again(server):
    server.script(Reply("words", headers={"Content-Type": "text/plain"}))

    def refuse(data):
        raise CallError(f"it said {data}")

    assert str(once(server.url, read=refuse)) == "it said words"
    assert len(server.requests) == 1
    assert str(once(server.url, read=int)).endswith("after 3 attempts: words")


def test_a_path_goes_before_the_query_and_a_login_into_a_header():
    settings = EndpointSettings(base_url="https://ann:p%40ss@example.com/api/?v=1")
    assert settings.url("/metrics/pii") == "https://example.com/api/metrics/pii?v=1"
    assert settings.url() == "https://example.com/api/?v=1"
    assert settings.request_headers() == {"authorization": "Basic YW5uOnBAc3M="}


@pytest.mark.parametrize("status", [200, 400, 401])
@pytest.mark.parametrize("place", ["api_key", "api_key_env", "header", "query", "password"])
def test_a_key_is_sent_and_never_repeated(server, monkeypatch, caplog, place, status):
    monkeypatch.setenv("MY_KEY", f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    url, settings = {
        "api_key": (server.url, {"api_key": KEY}),
        "api_key_env": (server.url, {"api_key_env": "MY_KEY"}),
        "header": (server.url, {"headers": {"X-Gateway": f"Token {KEY}"}}),
        "query": (f"{server.url}/?key={KEY}", {}),
        "password": (server.url.replace("//", f"//ann:{KEY}@"), {}),
    }[place]
    server.handler = lambda request: Reply({"message": f"{request} {KEY}"}, status)
    shown = (
        f"{once(url, **settings)!r} {EndpointSettings(base_url=url, **settings)!r} {caplog.text}"
    )
    sent = b64encode(f"ann:{KEY}".encode()).decode() if place == "password" else KEY
    assert sent in str(server.requests[0])
    assert KEY not in shown
    assert sent not in shown


def test_the_ends_of_a_masked_key_are_not_repeated(server):
    server.script(error(401, "Incorrect API key provided: sk-test-********ghij."))
    assert "ghij" not in str(once(server.url, api_key=KEY))


def test_a_redirect_is_followed_only_within_the_origin(server):
    server.script(Reply(status=307, headers={"Location": "/answer/"}), OK)
    assert once(f"{server.url}/answer", api_key=KEY).value == OK
    assert server.requests[-1].headers["authorization"] == f"Bearer {KEY}"
    with Server() as other:
        server.script(Reply(status=307, headers={"Location": other.url}))
        outcome = once(server.url, api_key=KEY)
    assert isinstance(outcome, EndpointError)
    assert f"a redirect to {other.url}" in str(outcome)
    assert not other.requests


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": f"localhost:8000/{KEY}"},
        {"base_url": f"https://ann:{KEY}/x@example.com"},
        {"api_key_env": KEY},
        {"headers": {"X-Key": f"{KEY}\r\nHost: example.com"}},
    ],
)
def test_bad_settings_are_refused_without_quoting_them(settings):
    with pytest.raises(ValidationError) as caught:
        EndpointSettings(**{"base_url": "https://example.com", **settings})
    assert KEY not in str(caught.value)


def test_a_missing_key_is_found_before_any_call_but_not_in_a_dry_run():
    settings = EndpointSettings(base_url="https://example.com", api_key_env="NO_SUCH_KEY")
    Connections(dry_run=True).endpoint(settings, "target")
    with pytest.raises(InputError, match="NO_SUCH_KEY is not set"):
        Connections().endpoint(settings, "target")


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def secure(authority, monkeypatch, no_keys):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Server(tls=context) as running:
        running.script(OK)
        yield running


@pytest.fixture
def bundle(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return tmp_path / "authority.pem"


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_private_authority_is_trusted_through_a_variable(secure, bundle, monkeypatch, variable):
    monkeypatch.setenv(variable, str(bundle))
    assert once(secure.url).value == OK
    monkeypatch.setenv(variable, "missing.pem")
    assert f"{variable} names missing.pem" in str(once(secure.url))


def test_a_folder_of_certificates_is_trusted(secure, bundle, monkeypatch):
    try:
        subprocess.run(["openssl", "rehash", bundle.parent], check=True)
    except OSError, subprocess.CalledProcessError:
        pytest.skip("needs openssl to name the certificate by its hash")
    monkeypatch.setenv("SSL_CERT_DIR", str(bundle.parent))
    assert once(secure.url).value == OK


def test_an_unknown_authority_stops_the_run(secure):
    outcome = once(secure.url)
    assert isinstance(outcome, EndpointError)
    assert "SSL_CERT_FILE" in str(outcome)
    assert not secure.requests


class Proxy(Server):
    """Tunnels to loopback ports, and answers plain requests itself."""

    async def _exchange(self, request, reader, writer):
        if request.method != "CONNECT" or "proxy-authorization" not in request.headers:
            return await super()._exchange(request, reader, writer)
        port = request.headers["host"].rpartition(":")[2]
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")

        async def pipe(source, sink):
            with suppress(OSError):
                try:
                    while data := await source.read(65536):
                        sink.write(data)
                finally:
                    sink.close()

        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))
        return False


@pytest.fixture
def proxy(monkeypatch, no_keys):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with Proxy() as running:
        yield running


def test_an_address_keeps_its_escapes_and_gains_those_it_lacks(server):
    once(f"{server.url}/a%2Fé?sig=x%2By%3d&at=1:2")
    [request] = server.requests
    assert (request.path, request.query) == ("/a%2F%C3%A9", "sig=x%2By%3d&at=1:2")


def test_a_reply_is_unpacked_and_read_in_its_own_charset(server):
    headers = {"Content-Encoding": "gzip", "Content-Type": "text/plain; charset=cp1252"}
    server.script(Reply(gzip.compress("£5".encode("cp1252")), headers=headers))
    assert once(server.url).value == "£5"


@pytest.mark.parametrize(
    ("no_proxy", "through"),
    [("", True), ("example.com,10.0.0.0/8", True), ("127.0.0.1", False), ("a, 127.0.0.0/8", False)],
)
def test_http_proxy_is_used_unless_the_host_is_exempt(
    server, proxy, monkeypatch, no_proxy, through
):
    monkeypatch.setenv("HTTP_PROXY", proxy.url.removeprefix("http://"))
    monkeypatch.setenv("NO_PROXY", no_proxy)
    once(server.url)
    assert (len(proxy.requests), len(server.requests)) == (through, not through)


def test_https_goes_through_a_tunnel_that_never_sees_the_key(secure, bundle, proxy, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//ann:secret@"))
    assert once(secure.url, api_key=KEY).value == OK
    assert [request.method for request in proxy.requests] == ["CONNECT"]
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic YW5uOnNlY3JldA=="
    assert KEY not in str(proxy.requests)
    assert "proxy-authorization" not in secure.requests[0].headers


@pytest.mark.parametrize(
    ("scheme", "cause"), [("http", "proxy answered HTTP 407"), ("socks5", "not an HTTP proxy")]
)
def test_a_proxy_that_cannot_be_used_stops_the_run(secure, proxy, monkeypatch, scheme, cause):
    proxy.script(error(407))
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("http", scheme))
    outcome = once(secure.url)
    assert isinstance(outcome, EndpointError)
    assert cause in str(outcome)


def test_the_slow_imports_wait_for_the_first_call():
    code = "import sys, evalflow.transport; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiohttp", "httpx", "genai_prices"} & set(imported)
