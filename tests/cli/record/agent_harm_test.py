"""No agent changes a program's result. One that cannot stay steps aside, and says so."""

import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import BACKSTAY, backstay, build, folded, run, sampled
from support.stacks import MAIN
from support.watching import ALL

pytestmark = pytest.mark.plain

WAYS = {
    "signal": ["record", "--sampler=signal"],
    "watch": ["record", "--sampler=signal", *ALL],
    "hooks": ["trace"],
    "patch": ["trace", "--patch"],
}
every_way = pytest.mark.parametrize("way", WAYS)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("harm")
    return SimpleNamespace(
        plain=build("record/unharmed.c", output=folder / "plain"),
        hooked=build("record/unharmed.c", "-finstrument-functions", output=folder / "hooked"),
    )


def play(built, way, scene, before=(), flags=()):
    """The scene must end well alone, and under backstay. Returns the report, on one line."""
    words = [*before, built.hooked if way == "hooks" else built.plain, *scene.split()]
    run(*words)
    backstay(*WAYS[way], *flags, "--", *words)
    return " ".join(backstay("report", "--caveats").stdout.split())


def calls_when_confined():
    return sum(count for stack, count in folded().items() if stack.endswith("when_confined"))


@every_way
@pytest.mark.parametrize("how", ["prctl", "threads", "announced"])
def test_a_filter_that_allows_only_the_exit(built, way, how):
    text = play(built, way, f"filter {how}")
    if WAYS[way][0] == "record":
        assert "seccomp" in text and "so the agent left it" in text
    else:
        assert calls_when_confined() == 1


@pytest.mark.parametrize("way", ["signal", "hooks", "patch"])
def test_a_filter_that_no_wrapper_sees(built, way):
    play(built, way, "filter bare")
    assert folded().share("main;filter;when_confined;(descend;){101}spin") > 0


@every_way
def test_a_filter_from_libseccomp(way):
    Path("prog.c").write_text(
        """#include <seccomp.h>
        int main(void) {
            scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(exit_group), 0);
            int failure = seccomp_load(filter);
            for (volatile int i = 0; i < 30000000; i++)
                continue;
            return failure;
        }"""
    )
    program = build("prog.c", "-lseccomp", *["-finstrument-functions"] * (way == "hooks"))
    run(program)
    backstay(*WAYS[way], program)


@every_way
def test_strict_mode(built, way):
    text = play(built, way, "strict")
    assert "seccomp" in text
    assert WAYS[way][0] == "record" or calls_when_confined() == 1


@pytest.mark.parametrize("way", ["signal", "hooks", "patch"])
def test_strict_mode_that_no_wrapper_sees(built, way):
    play(built, way, "strict bare")
    assert folded().share("main;strict;when_confined;(descend;){101}spin") > 0


@every_way
def test_a_program_that_starts_under_a_filter(built, way):
    assert "seccomp" in play(built, way, "confined_child")


def test_a_program_is_followed_past_no_new_privileges():
    backstay(*WAYS["signal"], "setpriv", "--no-new-privs", build("record/lives.c"))
    sampled().assert_callers(MAIN)


@every_way
@pytest.mark.parametrize("how", ["current", "future", "syscall"])
def test_mlockall_takes_only_the_programs_memory(built, way, how):
    limited = ["prlimit", f"--memlock={6 << 20}"]
    if how != "syscall" and os.geteuid() == 0:
        limited += ["setpriv", "--bounding-set=-ipc_lock"]
    play(built, way, f"locked {how}", before=limited)
    assert way == "watch" or folded().share("locked;(descend;){101}spin") > 0


@every_way
@pytest.mark.parametrize("how", ["alone", "threads", "data", "syscall"])
def test_a_lowered_limit_on_memory_is_all_the_programs(built, way, how):
    assert "so the agent left it" in play(built, way, f"limited {how}")


@every_way
@pytest.mark.parametrize("how", ["limit", "privileges"])
def test_several_threads_make_the_agent_leave_at_once(built, way, how):
    text = play(built, way, f"at_once {how}")
    blames_filter = "confined itself" in text or "new privileges" in text
    assert "damaged" not in text and (not blames_filter or how == "privileges")


@pytest.mark.parametrize("how", ["inherited", "own"])
def test_the_sampler_takes_little_of_a_high_limit(built, how):
    before = ["prlimit", f"--as={1200 << 20}"] * (how == "inherited")
    play(built, "signal", f"nearly_all {how}", before=before)
    sampled().assert_callers("nearly_all;(descend;){11}", "spin")


@every_way
def test_threads_take_few_more_mappings(built, way):
    play(built, way, "mappings")


@pytest.mark.parametrize("how", ["alone", "early", "late"])
def test_a_handler_that_asks_for_an_absent_alternate_stack(built, how):
    play(built, "signal", f"on_stack {how}")
    sampled().assert_callers(r"^[^[].*;take_signals;.*large_handler;", "spin")


@pytest.mark.parametrize("scene", ["overflow", "raw_wait"])
def test_signals_are_as_without_the_agent(built, scene):
    play(built, "signal", scene)


@pytest.mark.parametrize("how", ["sigsuspend", "ppoll", "pselect", "epoll"])
def test_a_handler_has_the_mask_of_the_wait_that_it_ends(built, how):
    play(built, "signal", f"masked_wait {how}")


def test_a_lowered_limit_on_signals_is_all_the_programs(built):
    assert "'ulimit -i'" in play(built, "signal", "timers")
    assert "'ulimit -i'" in play(built, "signal", "timers", before=["prlimit", "--sigpending=10"])


@every_way
@pytest.mark.parametrize("own", [{}, {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verbosity=0"}])
def test_the_environment_is_the_programs(way, own):
    script = (
        "import os; os.system('env'); os.system('env #' + 'x' * 9000); os.execvp('env', ['env'])"
    )
    for command in ["env"], ["env", "-i", "env"], ["/usr/bin/python3", "-c", script]:
        variables = {"PATH": os.defpath, **own}
        flags = ["--only=none"] if way == "patch" else []
        alone = run(*command, env=variables).stdout
        traced = backstay(*WAYS[way], *flags, "--", *command, env=variables).stdout
        assert sorted(traced.splitlines()) == sorted(alone.splitlines())


@every_way
def test_what_lies_around_the_environment(built, way):
    play(built, way, "neighbours word")


@pytest.fixture
def starter():
    """A static program that starts its arguments."""
    Path("starter.c").write_text("int main(int c, char **v) { return execv(v[1], v + 1); }")
    return build("starter.c", "-include", "unistd.h", "-static", output="starter")


@every_way
def test_a_musl_program_starts_however_it_is_started(built, way, starter):
    Path("musl.c").write_text('int main(void) { return puts("musl") < 0; }')
    run("musl-gcc", "-include", "stdio.h", "musl.c", "-o", "musl")
    for command in ["env", starter, "./musl"], [built.plain, "by_descriptor", "./musl"]:
        result = backstay(*WAYS[way], "--", *command)
        assert result.stdout == "musl\n" and "Error" not in result.stderr


@every_way
def test_a_program_with_an_older_glibc_of_its_own_starts(way):
    """This glibc, with another release and without the agents' version, stands for an older one."""
    Path("old.c").write_text('#include <stdio.h>\nint main(void) { return puts("old") < 0; }')
    originals = re.findall(r"/\S+", run("ldd", build("old.c")).stdout)
    for original in map(Path, originals):
        older = re.sub(rb"release version 2\.\d\d", b"release version 2.34", original.read_bytes())
        Path(original.name).write_bytes(older.replace(b"C_2.35\0", b"C_2.3x\0"))
        Path(original.name).chmod(0o755)
    (loader,) = Path.cwd().glob("ld*.so*")
    program = build("old.c", f"-Wl,--dynamic-linker={loader},-rpath,{Path.cwd()}")
    assert backstay(*WAYS[way], "--", "env", program).stdout == "old\n"


def test_a_static_program_passes_the_agent_on(starter):
    backstay(*WAYS["signal"], "env", starter, build("record/lives.c"))
    sampled().assert_callers(MAIN)


@pytest.mark.parametrize("way", ["signal", "hooks"])
@pytest.mark.parametrize("name", ["./prog", "prog"])
def test_pidfd_spawn_is_followed(way, name):
    library = build("record/pidfd_spawn.c", "-DLIBRARY", "-shared", "-fPIC", output="libspawn.so")
    spawner = build("record/pidfd_spawn.c", library, output="spawner")
    build("record/lives.c", *["-finstrument-functions"] * (way == "hooks"))
    run(BACKSTAY, *WAYS[way], spawner, name, env={"PATH": os.getcwd()})
    assert folded().share("main;burn") > 0.3
