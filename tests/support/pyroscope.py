"""A strict stand-in for a Pyroscope server, on loopback. It follows the server's API reference
and its checks of labels and profiles, and decodes with nothing of backstay's."""

import gzip
import re
import socket
import threading
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

METHOD = "/push.v1.PusherService/Push"
BURST_SIZE, MOST_SAMPLES = 2 << 20, 16000  # the default limits


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def fields(data):
    """A protocol buffer's values, as lists by field number."""
    found, stream = defaultdict(list), iter(data)
    numbers = varints(stream)
    for key in numbers:
        assert key & 7 in (0, 2), "a wire type that neither format has"
        value = next(numbers)
        found[key >> 3].append(bytes(next(stream) for _ in range(value)) if key & 7 else value)
    return found


def only(message, number):
    return (message[number] or [0])[-1]


@dataclass
class Profile:
    uuid: str
    labels: dict
    start_ns: int
    duration_ns: int
    texts: list
    sample_labels: set
    cpu_ns: Counter  # by folded stack


def read_labels(pairs):
    labels = {only(p, 1).decode(): only(p, 2).decode() for p in map(fields, pairs)}
    assert len(labels) == len(pairs) <= 30
    assert all(re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII) for name in labels)
    assert all(0 < len(value.encode()) <= 2048 for value in labels.values())
    assert labels["__name__"] == "process_cpu" and labels["service_name"]
    return labels


def read_request(body):
    [series] = map(fields, fields(body)[1])
    [upload] = map(fields, series[2])
    plain = gzip.decompress(only(upload, 1))
    pprof = fields(plain)
    assert len(plain) <= BURST_SIZE and len(pprof[2]) <= MOST_SAMPLES
    texts = [text.decode() for text in pprof[6]]
    types = [(texts[only(t, 1)], texts[only(t, 2)]) for t in map(fields, pprof[1] + pprof[11])]
    assert texts[0] == "" and only(pprof, 9) and only(pprof, 10) and only(pprof, 12)
    assert types == [("samples", "count"), ("cpu", "nanoseconds"), ("cpu", "nanoseconds")]
    names = {only(f, 1): texts[only(f, 2)] for f in map(fields, pprof[5])}
    places = {only(p, 1): [names[only(fields(n), 1)] for n in p[4]] for p in map(fields, pprof[4])}
    assert 0 not in names and 0 not in places
    cpu_ns, sample_labels = Counter(), set()
    for sample in map(fields, pprof[2]):
        stack = [name for place in varints(only(sample, 1)) for name in places[place]]
        _, ns = varints(only(sample, 2))
        cpu_ns[";".join(reversed(stack))] += ns
        sample_labels |= {(texts[only(n, 1)], texts[only(n, 2)]) for n in map(fields, sample[3])}
    name = str(uuid.UUID(only(upload, 2).decode()))
    labels = read_labels(series[1])
    return Profile(name, labels, only(pprof, 9), only(pprof, 10), texts, sample_labels, cpu_ns)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            assert self.path == mock.prefix + METHOD
            assert self.headers["Content-Type"] == "application/proto"
            profile = read_request(body)
        except Exception as fault:
            mock.faults.append(fault)
            self.send_error(400)
            return
        mock.attempts.append((profile, self.headers))
        answer = mock.answer(self.headers)
        if answer is None:
            return
        status, headers, text = answer
        if status == 200 and not headers:
            mock.profiles.append(profile)
        self.send_response(status)
        usual = {"Content-Type": "application/proto", "Content-Length": len(text)}
        for name, value in {**usual, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Pyroscope:
    """`answer` takes a request's headers, and gives a status, headers and a body, or None to hang
    up. Connections are refused while it is not started, but the port stays its own."""

    OK = (200, {}, "")

    def __init__(self):
        self.attempts, self.profiles, self.faults = [], [], []
        self.answer = lambda headers: self.OK
        self.prefix, self.server = "", None
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.host = "127.0.0.1:%d" % self.holder.getsockname()[1]
        self.url = f"http://{self.host}"

    def start(self, tls=None):
        self.server = ThreadingHTTPServer(self.holder.getsockname(), Handler, False)
        self.server.mock, self.server.allow_reuse_port = self, True
        self.server.server_bind()
        self.server.server_activate()
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.server_close()
        self.server = None

    def close(self):
        self.stop()
        self.holder.close()
        assert not self.faults, self.faults

    def largest_gap_ns(self):
        """Between the end of a profile and the start of the next; an overlap counts too."""
        pairs = zip(self.profiles, self.profiles[1:])
        return max(abs(b.start_ns - a.start_ns - a.duration_ns) for a, b in pairs)
