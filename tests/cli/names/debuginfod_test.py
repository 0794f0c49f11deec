"""Debuginfod servers, all on loopback, that are slow, silent or asked for much."""

import contextlib
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import backstay, build, folded, run
from support.names import build_id

GIVEN_UP = "a debuginfod server is too slow or does not answer"
PROGRAM = """
#include <stdlib.h>
#include <time.h>
__attribute__((noinline)) static void hidden(long until)
{
    while (clock() < until)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}
int main(int argc, char **argv) { hidden(atol(argv[1])); }
"""
FOR_EVER = 200


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with contextlib.suppress(OSError):
            self.server.answer(self)

    def begin(self, size):
        self.send_response(200)
        self.send_header("Content-Length", size)
        self.end_headers()

    def pause(self, seconds):
        """Returns whether the test is over."""
        return self.server.over.wait(seconds)

    def wanted(self):
        return Path(self.server.folder, self.path.split("/")[2])

    def log_message(self, *_):
        pass


def silent(request):
    request.pause(FOR_EVER)


def stalls_after_headers(request):
    request.begin(10**6)
    request.pause(FOR_EVER)


def stalls_halfway(request):
    request.begin(10**6)
    request.wfile.write(bytes(500_000))
    request.pause(FOR_EVER)


def trickles(request):
    request.begin(10**6)
    while not request.pause(0.05):
        request.wfile.write(b"\0")


def healthy(request):
    if not request.wanted().exists():
        request.send_error(404)
        return
    request.begin(request.wanted().stat().st_size)
    request.wfile.write(request.wanted().read_bytes())


@pytest.fixture
def serve(monkeypatch):
    """Starts a server for each way to answer, and lists them in place of any earlier ones."""
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path.cwd() / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    over, servers = threading.Event(), []

    def start(*answers):
        for answer in answers:
            server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
            server.answer, server.over, server.folder = answer, over, Path.cwd()
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            servers.append(server)
        urls = [f"http://127.0.0.1:{server.server_port}" for server in servers[-len(answers) :]]
        monkeypatch.setenv("DEBUGINFOD_URLS", " ".join(urls))

    yield start
    over.set()
    for server in servers:
        server.shutdown()
        server.server_close()


def stripped():
    """Builds `prog`, and gives its debug file the name that the servers look for."""
    Path("prog.c").write_text(PROGRAM)
    build("prog.c", "-g", "-Wl,--build-id")
    run("objcopy", "--only-keep-debug", "prog", build_id("prog"))
    run("strip", "prog")


def others(count):
    """Copies of `prog` with build IDs of their own, which no server knows."""
    image, identity = Path("prog").read_bytes(), bytes.fromhex(build_id("prog"))
    for number in range(count):
        Path(f"other{number}").write_bytes(image.replace(identity, number.to_bytes(20, "big")))
        os.chmod(f"other{number}", 0o755)
    # Only the first runs for so long that it is sure to be sampled.
    return [f"./other{number} {6000 if number else 50000}" for number in range(count)]


def record(*commands):
    return backstay("record", "--", "sh", "-ec", "\n".join(commands)).stderr


def is_named():
    return any(re.search(";main;hidden", stack) for stack in folded())


@pytest.mark.plain
def test_silent_servers_are_given_up_for_all_binaries_together(serve):
    stripped()
    asked = []
    serve(silent, lambda request: asked.append(request.path) or silent(request))
    assert record(*others(30)).count(GIVEN_UP) == 1
    assert 0 < len(asked) <= 5
    assert GIVEN_UP in backstay("report", "--caveats").stdout


@pytest.mark.parametrize("answer", [stalls_after_headers, stalls_halfway, trickles])
def test_a_stalled_download_is_given_up_and_tried_again_next_time(serve, monkeypatch, answer):
    stripped()
    serve(lambda request: (answer if request.wanted().exists() else healthy)(request))
    with monkeypatch.context() as patch:
        patch.setenv("DEBUGINFOD_TIMEOUT", "1")
        assert GIVEN_UP in record("./prog 50000")
    assert not is_named()
    serve(healthy)
    record("./prog 50000")
    assert is_named()


def test_a_long_download_is_not_cut_off(serve, monkeypatch):
    def steady(request):
        if not request.wanted().exists():
            return healthy(request)
        contents, padding = request.wanted().read_bytes(), bytes(100_000)
        request.begin(len(contents) + 80 * len(padding))
        for chunk in [contents] + 80 * [padding]:
            request.wfile.write(chunk)
            request.pause(0.05)

    stripped()
    serve(steady)
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "3")
    assert GIVEN_UP not in record("./prog 50000")
    assert is_named()


def test_other_commands_say_so_too(serve, monkeypatch):
    stripped()
    record("./prog 50000")
    function = max(folded().items(), key=lambda pair: pair[1])[0].rpartition(";")[2]
    serve(silent)
    monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
    assert backstay("annotate", function).stderr.count(GIVEN_UP) == 1


def test_unused_binaries_are_closed_and_still_get_their_names(serve):
    stripped()
    was_running = []
    serve(lambda request: was_running.append(os.path.exists("running")) or healthy(request))
    await_closing = "while ls -l /proc/$PPID/fd | grep -q /prog; do sleep 0.1; done"
    record("touch running", "./prog 50000", "rm prog", *others(80), await_closing, "rm running")
    assert was_running and not any(was_running)
    assert is_named()
    assert any(re.search(r";other0\+0x", stack) for stack in folded())
