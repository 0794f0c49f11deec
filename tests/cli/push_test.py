"""push, against a strict mock of Pyroscope on loopback."""

import base64
import contextlib
import os
import re
import signal
import socket
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest
from support import BACKSTAY, backstay, build, run
from support.chance import stolen
from support.pyroscope import Pyroscope
from support.running import eventually
from support.stacks import Stacks

TOKEN = "glc_S3cr3t/t0ken+Zq=="
FAST = ["--interval", "0.1", "--timeout", "60"]
BUSY = ["sh", "-c", "timeout 1 sh -c 'while :; do :; done'; true"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.delenv("BACKSTAY_PUSH_TOKEN", raising=False)
    with contextlib.closing(Pyroscope()) as mock:
        mock.start()
        yield mock


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    return build("record/phases.c", output=tmp_path_factory.mktemp("push") / "phases")


def push(server, *flags, command=("true",), **options):
    return backstay("push", "--url", server.url, *flags, "--", *command, **options)


@contextlib.contextmanager
def started(*command):
    """Its errors go to a file. Its input is closed at the end, which ends `phases`."""
    with open("errors", "a") as errors:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen([str(word) for word in command], bufsize=0, **pipes) as process:
            yield process
            process.stdin.close()
            process.wait(100)
    assert not re.search("Sanitizer|runtime error:", said())


def pushing(server, phases, *flags):
    return started(BACKSTAY, "push", "--url", server.url, *FAST, *flags, "--", phases)


def said():
    return Path("errors").read_text()


def cpu_ms(profiles, function):
    whole = rf"^_start;.*;main;{function};burn"
    return sum(n for p in profiles for s, n in p.cpu_ns.items() if re.search(whole, s)) / 1e6


def assert_cpu_ms(found_ms, true_ms, sampler="perf"):
    grain = 1 if sampler == "perf" else 4  # a tick
    lost_ms = int(re.search(r"(\d+) samples lost", said())[1])
    Stacks({"found": found_ms}, grain, lost_ms, stolen.ns / 1e6).assert_weight("found", true_ms)


def assert_each_came_once(server):
    count = len(server.profiles)
    assert f"delivered {count} of {count} profiles to {server.url}; " in said()
    assert len({profile.uuid for profile, _ in server.attempts}) == count
    assert len({profile.uuid for profile in server.profiles}) == count
    starts = [profile.start_ns for profile in server.profiles]
    assert starts == sorted(set(starts))


def test_a_note_is_shown_once(server):
    words = push(server, *FAST, command=(build("names/reused_code.c"), "junk")).stderr
    assert len(re.findall(r"not using \S+/jit-\d+\.dump: it is not a jitdump", words)) == 1


@pytest.mark.parametrize("sampler", ["perf", "signal"])
def test_the_intervals_add_up_to_the_run(server, phases, sampler):
    with pushing(server, phases, "--sampler", sampler) as pusher:
        pusher.stdin.write(b"el")
    assert pusher.returncode == 7 and os.listdir() == ["errors"]
    assert_each_came_once(server)
    assert_cpu_ms(cpu_ms(server.profiles, "early"), 300, sampler)
    assert_cpu_ms(cpu_ms(server.profiles, "late"), 200, sampler)
    busy = [profile for profile in server.profiles if cpu_ms([profile], "(early|late)")]
    early, late = ([p.start_ns for p in busy if cpu_ms([p], name)] for name in ("early", "late"))
    assert len(busy) > 1 and max(early) <= min(late)
    assert busy[0].sample_labels == {("process", "phases")}
    assert busy[0].labels["service_name"] == "phases"
    assert busy[0].labels["hostname"] == socket.gethostname()


@pytest.mark.plain
def test_a_profile_too_large_for_the_server_comes_in_parts(server):
    command = build("record/wander.c"), "2500", "1200"
    errors = push(server, "--interval", "600", "--timeout", "200", command=command).stderr
    Path("errors").write_text(errors)
    starts_ms = {profile.start_ns // 10**6 for profile in server.profiles}
    assert len(starts_ms) == len(server.profiles) > 1
    assert_cpu_ms(sum(p.cpu_ns.total() for p in server.profiles) / 1e6, 1200)


def test_a_running_process_is_left_running(server, phases):
    with started(phases) as program:
        pid = int(program.stdout.readline())
        with started(BACKSTAY, "push", "--url", server.url, *FAST, "-p", pid) as pusher:
            eventually(lambda: server.profiles)
            program.stdin.write(b"e")
            eventually(lambda: cpu_ms(server.profiles, "early") > 100)
            pusher.send_signal(signal.SIGTERM)
        assert pusher.returncode == 0 and program.poll() is None
    assert_each_came_once(server)
    assert server.profiles[0].labels["service_name"] == "phases"


def test_profiles_wait_while_the_server_is_down(server, phases):
    server.stop()
    with pushing(server, phases) as pusher:
        pusher.stdin.write(b"e")
        eventually(lambda: f"no answer from {server.url}" in said())
        server.start()
        eventually(lambda: "takes profiles again" in said())
    assert_each_came_once(server)
    assert_cpu_ms(cpu_ms(server.profiles, "early"), 300)


def test_retries_back_off_and_heed_the_server(server):
    answers = [(429, {"Retry-After": "1"}, "slow down"), (503, {}, ""), None, server.OK]
    times = []
    server.answer = lambda _: times.append(time.monotonic()) or answers.pop(0)
    errors = push(server, "--timeout", "60").stderr
    assert "answered 429: slow down" in errors and "delivered 1 of 1 profile " in errors
    assert len({profile.uuid for profile, _ in server.attempts}) == 1
    assert all(b - a >= least for a, b, least in zip(times, times[1:], [1, 0.125, 0.25]))


@pytest.mark.parametrize("refusal", [(429, {}, ""), (429, {"Retry-After": "1"}, ""), None])
def test_a_profile_that_always_fails_lets_later_ones_pass(server, phases, refusal):
    def is_first():
        return server.attempts[-1][0].uuid == server.attempts[0][0].uuid

    server.answer = lambda _: refusal if is_first() else server.OK
    with pushing(server, phases) as pusher:
        pusher.stdin.write(b"e")
        eventually(lambda: cpu_ms(server.profiles, "early") > 100)
        assert server.attempts[0][0] not in server.profiles
        server.answer = lambda _: server.OK
    count = len({profile.uuid for profile, _ in server.attempts})
    assert len(server.profiles) == count and f"delivered {count} of {count} profiles" in said()
    assert said().count("takes profiles again") == 1


def test_a_long_delay_for_one_profile_holds_up_no_other(server):
    answers = [(429, {"Retry-After": "300"}, "")]
    server.answer = lambda _: answers.pop() if answers else server.OK
    errors = push(server, *FAST, command=BUSY).stderr
    count = len(server.profiles)
    assert count > 1 and len(server.attempts) == count + 1
    assert f"delivered {count} of {count + 1} profiles" in errors


def test_a_delay_for_two_profiles_in_a_row_holds_for_all(server):
    server.answer = lambda _: (429, {"Retry-After": "300"}, "")
    errors = push(server, *FAST, command=BUSY).stderr
    assert int(re.search(r"delivered 0 of (\d+)", errors)[1]) > 2
    assert len({profile.uuid for profile, _ in server.attempts}) == len(server.attempts) == 2


def test_an_aborted_request_is_sent_again(server):
    answers = [(409, {}, '{"code":"aborted"}'), server.OK]
    server.answer = lambda _: answers.pop(0)
    assert "delivered 1 of 1 profile " in push(server, "--timeout", "60").stderr


def test_stacks_that_a_server_would_cut_are_sent_whole_with_a_warning(server):
    Path("deep.c").write_text(
        "#include <time.h>\n"
        'void down(int n) { if (n) down(n - 1); else while (clock() < 100000); asm(""); }\n'
        "int main(void) { down(1100); }\n"
    )
    errors = push(server, "--timeout", "60", command=[build("deep.c", "-O0")]).stderr
    assert errors.count("by default a server cuts those short") == 1
    assert max(stack.count("down") for p in server.profiles for stack in p.cpu_ns) == 1101


def test_sampling_goes_on_while_the_server_hangs(server, phases):
    released = threading.Event()
    server.answer = lambda _: released.wait(100) and server.OK
    with pushing(server, phases) as pusher:
        pid = int(pusher.stdout.readline())
        eventually(lambda: server.attempts)
        pusher.stdin.write(b"el")
        pusher.stdin.close()
        eventually(lambda: not Path(f"/proc/{pid}").exists())
        released.set()
    assert_each_came_once(server)
    assert sum(bool(cpu_ms([profile], "(early|late)")) for profile in server.profiles) > 1
    assert_cpu_ms(cpu_ms(server.profiles, "(early|late)"), 500)


def test_a_full_spool_drops_the_oldest_and_counts_them(server, phases):
    server.answer = lambda _: (500, {}, "")
    with pushing(server, phases, "--spool", "0.001"):
        eventually(lambda: len({profile.uuid for profile, _ in server.attempts}) > 2)
        server.answer = lambda _: server.OK
    dropped = int(re.search(r"dropped (\d+) of the profiles: the spool was full", said())[1])
    count = len(server.profiles)
    assert f"delivered {count} of {count + dropped} profiles" in said()
    assert server.attempts[0][0] not in server.profiles


def test_the_end_does_not_wait_for_ever(server):
    released = threading.Event()
    server.answer = lambda _: released.wait(200) and None
    errors = push(server, "--timeout", "0.2", command=["sh", "-c", "exit 3"], status=3).stderr
    released.set()
    assert "dropped 1 of the profiles: they were still waiting at the end" in errors


@pytest.mark.parametrize(
    "answer, words",
    [
        ((400, {}, "too many series"), "answered 400: too many series"),
        ((401, {}, ""), "answered 401: check the token"),
        ((501, {}, ""), "answered 501: check that the URL"),
        ((307, {"Location": "/elsewhere"}, ""), "answered 307: check that the URL"),
        ((200, {"Content-Type": "text/html"}, "<p>"), "answered 200 with a web page"),
    ],
)
def test_a_refusal_is_explained_and_not_retried(server, answer, words):
    server.answer = lambda _: answer
    errors = push(server).stderr
    assert words in errors and "dropped 1 of the profiles: the server refused" in errors
    assert len(server.attempts) == 1


def test_labels_stay_text(server):
    value = 'a,b=c}{&d="%41" #?\\ ü€'
    server.prefix = "/under/here"
    flags = ["--name", value, "--label", f" zone = {value}\r\n", "--label", "hostname=h"]
    backstay("push", "--url", server.url.upper() + "/under/here/", "--tenant=t-1", *flags, "true")
    [(profile, headers)] = server.attempts
    expected = {"__name__": "process_cpu", "service_name": value, "zone": value, "hostname": "h"}
    assert profile.labels == expected
    assert headers["X-Scope-OrgID"] == "t-1" and "Authorization" not in headers


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@pytest.mark.parametrize("way", ["variable", "file", "user", "url"])
def test_a_token_reaches_the_server_and_nothing_else(server, monkeypatch, way):
    Path("token").write_bytes(b"\xef\xbb\xbf" + TOKEN.encode() + b" \t\r\n\r\n")
    if way != "url":
        monkeypatch.setenv("BACKSTAY_PUSH_TOKEN", TOKEN + ("overruled" if way == "file" else "\n"))
    flags, expected = {
        "variable": ([], f"Bearer {TOKEN}"),
        "file": (["--token-file", "token"], f"Bearer {TOKEN}"),
        "user": (["--user", "12"], basic(12, TOKEN)),
        "url": ([f"--url=http://me:{TOKEN.replace('/', '%2F')}@{server.host}"], basic("me", TOKEN)),
    }[way]
    server.answer = lambda headers: (400, {}, "you sent " + headers["Authorization"][:-2])
    result = push(server, *flags, command=["sh", "-c", "env; cd /proc/$PPID; cat environ cmdline"])
    [(profile, headers)] = server.attempts
    assert headers.get_all("Authorization") == [expected]
    assert "PATH=" in result.stdout and "answered 400" in result.stderr
    everything = result.stdout + result.stderr + str(profile)
    assert "S3cr3t" not in everything and expected[8:20] not in everything
    assert "PPID" not in str(profile)


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--url=me:S3cr3t@{}", "must start with http://"),
        ("--url=http://me:1/S3cr3t@{}", "percent-encode"),
        ("--url=http://{}/?key=S3cr3t", "cannot have a query"),
        ("--url=http://me:S3cr3t@{}:x", "cannot use the URL"),
        ("--token=S3cr3t", "any user can read a command line"),
        ("--token-file=S3cr3t", "cannot read the token file: No such file"),
        ("--token-file=lines", "one line of printable ASCII"),
        ("--token-file=/dev/null", "it is empty"),
        ("--token-file=/dev/zero", "longer than 16 KB"),
        ("--user=me", "a user needs a token"),
        ("--tenant=a\r\nX-Other: b", "a tenant's name has only"),
        ("--tenant=..", "is neither . nor .."),
        ("--tenant=" + "a" * 151, "at most 150 bytes"),
        ("--label=a-b=c", "cannot name a label"),
        ("--label=a=\udcff", "printable UTF-8"),
        ("--label=__name__=x", "reserved"),
        ("--label=a", "takes NAME=VALUE"),
        ("--interval=0", "from 0.1 to 600"),
        ("--spool=-1", "takes megabytes"),
        ("--ca-file=none", "cannot read none"),
    ],
)
def test_bad_options_are_refused_before_the_program_runs(server, flags, words):
    Path("lines").write_text("S3cr3t\r\nX-Other: b\n")
    result = push(server, flags.format(server.host), command=["echo", "ran"], status=125)
    assert words in result.stderr and "S3cr3t" not in result.stderr
    assert not result.stdout and not server.attempts


def test_a_certificate_must_be_trusted(server):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key"]
    subject = ["-subj", "/CN=mock", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", *key, *subject, "-out", "cert")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert", "key")
    server.stop()
    server.start(tls)
    server.url = f"https://{server.host}"
    assert "delivered 0 of 1" in push(server, "--timeout", "0.5").stderr and not server.attempts
    assert "delivered 1 of 1" in push(server, "--ca-file", "cert").stderr


def test_other_commands_do_not_load_libcurl():
    assert "curl" not in run("ldd", BACKSTAY).stdout


def test_no_debug_file_is_fetched_but_the_program_may(server, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", server.url)
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", "cache")
    script = "echo $DEBUGINFOD_URLS; head -c 20000000 /dev/zero | cksum >&2"
    assert push(server, "-F", "5000", command=["sh", "-c", script]).stdout == server.url + "\n"
    assert server.profiles[0].cpu_ns and not Path("cache").exists()
