"""Writes profiles with known contents, as docs/internals/profile-format.md describes them."""

import struct
from pathlib import Path

ORIGIN, METRIC, BINARY, FRAME, NODES, THREAD, ENDING, SAMPLE, STRING, LINES = range(1, 11)
NOTE, TOTALS, END, TRACING, CONTEXT, COUNT, CALL = range(11, 18)
SOURCE, MERGING, COUNTING, SUCCESSION = range(18, 22)
CHANGE, USAGE, OWN_COST, PROCESS, DURATION = range(23, 28)
TIMINGS = ["none", "clock", "sampled", "mixed"]
BINARY_KINDS = ["elf", "jit", "kernel", "unknown", "source"]
LANGUAGES = ["", "py", "java", "js", "rb", "php", "pl", "lua"]
STEPS = ["table", "frame-pointer", "inferred", "corrected"]
MILLISECOND = 10**6
MAIN_THREAD = (10, 10, "prog", "prog")


class Signed(int):
    pass


def encode(field):
    if isinstance(field, str):
        return field.encode(errors="surrogateescape") + b"\0"
    bound = 0x40 if isinstance(field, Signed) else 0x80
    encoded = bytearray()
    while not -bound <= field < bound:
        encoded.append(field & 0x7F | 0x80)
        field >>= 7
    return bytes(encoded) + bytes([field & 0x7F])


def chunk(plain):
    """A zstd frame of uncompressed blocks."""
    blocks = [plain[at : at + 2**17] for at in range(0, len(plain), 2**17)] + [b""]
    headed = [(len(block) << 3 | (not block)).to_bytes(3, "little") + block for block in blocks]
    return b"\x28\xb5\x2f\xfd\x00\x38" + b"".join(headed)


class Profile:
    """As the first files of version 1 were: only names say what its metrics are."""

    def __init__(self, command="prog", sees_kernel=True, metrics=("samples",), period_ms=1):
        self.chunks = [bytearray()]
        self.numbers = {ENDING: {("",): 0}}
        self.last = {NODES: 0, LINES: 0}
        self.nodes = {}
        self.frames = 0
        self.frames_by_name = {}
        self.metrics = metrics
        self.begin(command, 1700000000 * 10**9, period_ms * MILLISECOND, sees_kernel)

    def begin(self, command, *numbers):
        self.record(ORIGIN, command, "x86_64", "perf", *numbers)
        for metric in self.metrics:
            self.record(METRIC, metric, "nanoseconds" if metric == "time" else "count")

    def record(self, kind, *fields):
        body = b"".join(map(encode, fields))
        if len(self.chunks[-1]) > 2**20:
            self.flush()
        self.chunks[-1] += encode(kind) + encode(len(body)) + body

    def flush(self):
        self.chunks.append(bytearray())

    def number(self, kind, *fields):
        known = self.numbers.setdefault(kind, {})
        if fields not in known:
            known[fields] = len(known)
            self.record(kind, *fields)
        return known[fields]

    def step_to(self, kind, frame):
        difference, self.last[kind] = frame - self.last[kind], frame
        return Signed(difference)

    def frame(self, *names, binary="/bin/prog", kind="elf", build_id="", **details):
        """A new frame. All names but the first are inlined."""
        language = [0, 0, 0, LANGUAGES.index(details["language"])] if "language" in details else []
        image = self.number(BINARY, BINARY_KINDS.index(kind), binary, build_id, *language)
        step = STEPS.index(details.get("step", "table"))
        self.record(FRAME, image, step, details.get("address", self.frames))
        place = self.number(STRING, details.get("file", "")), details.get("line", 0)
        lines = [field for name in names for field in (self.number(STRING, name), *place)]
        if "offset" in details:
            lines.append(details["offset"])
        if names:
            self.record(LINES, self.step_to(LINES, self.frames), len(names), *lines)
        self.frames += 1
        return self.frames - 1

    def script(self, name, file, line, language="py"):
        """A frame of a function that a runtime runs."""
        details = {"file": file, "line": line, "address": 2**60 + self.frames}
        return self.frame(name, binary=file, kind="source", language=language, **details)

    def runtime(self, name, language="py", **details):
        """A frame of a runtime's own code."""
        return self.frame(name, binary="/bin/python3", language=language, **details)

    def named(self, frame):
        """The frame, which may be given by its name."""
        if isinstance(frame, str) and frame not in self.frames_by_name:
            self.frames_by_name[frame] = self.frame(frame)
        return self.frames_by_name.get(frame, frame)

    def node(self, parent, frame):
        frame = self.named(frame)
        if (parent, frame) not in self.nodes:
            back = 0 if parent is None else len(self.nodes) - parent
            self.record(NODES, back, self.step_to(NODES, frame))
            self.nodes[parent, frame] = len(self.nodes)
        return self.nodes[parent, frame]

    def add(self, stack, weight=1, broken="", thread=MAIN_THREAD, metric="samples", node=None):
        """Adds a sample. Its stack is a list of frames and names, or names joined by spaces; it
        starts at the root, or under a node."""
        for frame in stack.split() if isinstance(stack, str) else stack:
            node = self.node(node, frame)
        fields = self.number(THREAD, *thread), self.number(ENDING, broken)
        back = len(self.nodes) - 1 - node
        self.record(SAMPLE, Signed(1000), back, *fields, self.metrics.index(metric), weight)
        return self

    def change(self, stack, step, at_ms):
        """Moves a stack's level in the first metric. The profile must have no samples."""
        node = None
        for frame in stack.split():
            node = self.node(node, frame)
        fields = len(self.nodes) - 1 - node, self.number(THREAD, *MAIN_THREAD), 0, 0
        self.record(CHANGE, Signed(at_ms * 1000), *fields, abs(step), step < 0)
        return self

    def totals(self, cpu_ms=0, kernel_ms=0, lost_samples=0, lost_notices=0, throttles=0):
        times = [ms * MILLISECOND for ms in (cpu_ms, cpu_ms, kernel_ms)]
        self.record(TOTALS, *times, lost_samples, lost_notices, throttles, 0)
        return self

    def counting(self, metric, count, wanted_ms, counted_ms):
        times = wanted_ms * MILLISECOND, counted_ms * MILLISECOND
        self.record(COUNTING, self.metrics.index(metric), count, *times)
        return self

    def note(self, text):
        self.record(NOTE, text)
        return self

    def save(self, path="backstay.data", finished=True, version=1, status=0):
        if finished:
            self.record(END, Signed(status))
        header = struct.pack("<II8sI", 0x184D2A50, 12, b"backstay", version)
        Path(path).write_bytes(header + b"".join(chunk(bytes(plain)) for plain in self.chunks))
        return Path(path)


class Described(Profile):
    """Its metrics map names to what differs from a sampled count."""

    CHOICES = {
        "method": ["sampled", "summed", "exact"],
        "merge": ["sum", "maximum"],
        "times": ["moment", "span", "interval", "none"],
        "quantity": ["other", "periods", "wall", "calls", "call-time", "instructions", "cycles"],
        "counts_work": [False, True],
        "skips_user": [False, True],
        "skips_kernel": [False, True],
    }

    def __init__(self, metrics, command="prog", sampler="perf", hides_breaks=False):
        self.descriptions, self.sampler, self.hides_breaks = metrics, sampler, hides_breaks
        super().__init__(command, metrics=tuple(metrics))

    def begin(self, command, *numbers):
        self.record(ORIGIN, command, "x86_64", self.sampler, *numbers, 0, 0, self.hides_breaks, 0)
        for name, given in self.descriptions.items():
            fields = [each.index(given.get(key, each[0])) for key, each in self.CHOICES.items()]
            self.record(METRIC, name, given.get("unit", "count"), 0, *fields)


class Trace(Profile):
    """A step of a stack is a frame or a name, or a pair of that and the frame of its call site."""

    def __init__(self, timing="clock", cost_ps=0, unplaced=0, timeline=False, dropped=0):
        super().__init__(metrics=("calls",) if timing == "none" else ("calls", "time"))
        self.record(TRACING, "-pg", TIMINGS.index(timing), cost_ps, unplaced, timeline, dropped)
        self.last_start = 0
        self.last[COUNT] = 0

    def place(self, stack, thread):
        node = None
        for step in stack.split() if isinstance(stack, str) else stack:
            frame, site = step if isinstance(step, tuple) else (step, -1)
            key = node, self.named(frame), site
            if key not in self.nodes:
                back = 0 if node is None else len(self.nodes) - node
                self.record(CONTEXT, back, key[1], site + 1)
            node = self.nodes.setdefault(key, len(self.nodes))
        return self.step_to(COUNT, node), self.number(THREAD, *thread)

    def count(self, stack, calls=1, own_ns=0, thread=MAIN_THREAD):
        self.record(COUNT, *self.place(stack, thread), calls, own_ns)
        return self

    def call(self, stack, start_ns, duration_ns, thread=MAIN_THREAD):
        step, self.last_start = Signed(start_ns - self.last_start), start_ns
        self.record(CALL, *self.place(stack, thread), step, duration_ns)
        return self
