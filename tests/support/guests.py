"""Runs backstay on Debian's own kernels, under qemu-system. One boot plays many scenes."""

from dataclasses import dataclass, field

from support import ROOT, run


@dataclass
class Scene:
    """Without a level of perf_event_paranoid, it runs as an ordinary user under Debian's own."""

    arguments: str
    shares: dict = field(default_factory=dict)  # the least for each pattern
    paranoid: int | None = 2
    user: str = "user"
    status: int = 0
    prefix: str = ""  # a command that starts backstay
    busy_loops: int = 0


def job_lines(scenes):
    setting = "/proc/sys/kernel/perf_event_paranoid"
    yield f"default=$(cat {setting})"
    for name, scene in scenes.items():
        verb, rest = scene.arguments.split(maxsplit=1)
        command = f"timeout 300 {scene.prefix} /bin/backstay {verb} -o out/{name}.data {rest}"
        yield f"echo playing {name}"
        yield f"echo {scene.paranoid or '$default'} >{setting}; loops="
        yield from ['./busy_loop & loops="$loops $!"'] * scene.busy_loops
        yield f"su {scene.user} -c '{command}' >out/{name}.log 2>&1; echo $? >out/{name}.status"
        yield '[ -z "$loops" ] || kill $loops'


def play(machine, folder, scenes, preamble=""):
    """Gives the folder with each scene's profile, messages and exit status."""
    (folder / "job").write_text("\n".join([preamble, *job_lines(scenes), ""]))
    run(ROOT / "tools/guest", machine, folder, timeout=1900)
    return folder / "out"


def outcome(results, name, status=0):
    """The scene's profile and its messages."""
    messages = (results / f"{name}.log").read_text()
    assert int((results / f"{name}.status").read_text()) == status, messages
    return results / f"{name}.data", messages
