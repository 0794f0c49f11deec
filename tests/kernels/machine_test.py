"""--all and --cgroup see other people's processes, so they are tried only in a guest."""

import pytest

from support import backstay, build, run, sampled
from support.guests import outcome, play
from support.pyroscope import read_request
from support.running import report

pytestmark = pytest.mark.timeout(2000)

# One process is in a child of the cgroup before the recording, in a root of its own. Others join
# it later, and two stay outside. Until the root enables a controller, as any init system does, the
# kernel gives no cgroup perf events.
JOB = r"""
mount -t cgroup2 none /sys/fs/cgroup; echo +pids >/sys/fs/cgroup/cgroup.subtree_control
export shop=/sys/fs/cgroup/shop; mkdir -p $shop/web; ip link set lo up
echo 2 >/proc/sys/kernel/perf_event_paranoid
inside() { sh -c 'echo $$ >$shop/web/cgroup.procs; exec "$@"' - "$@"; }
work() {
    name=$1; shift; rm -f go; echo playing $name
    until [ -e go ]; do sleep 1; done | inside chroot jail /resident resident & resident=$!
    sleep 1
    /bin/backstay "$@" --duration 60 >out/$name.log 2>&1 & recorder=$!
    sleep 3
    touch go; wait $resident
    inside ./family brief; inside ./family large a-secret; ./family outsider; ./family networks
    kill -INT $recorder; wait $recorder; echo $? >out/$name.status
} </dev/null
work all record -o out/all.data --html out/all.html --all
work cgroup record -o out/cgroup.data --html out/cgroup.html --cgroup /shop
answer='HTTP/1.1 200 OK\r\nContent-Type: application/proto\r\nContent-Length: 0\r\n\r\n'
reply() { until [ -s out/request ]; do sleep 1; done; sleep 1; printf "$answer"; }
reply | nc -l -p 4040 >out/request &
work push push --url http://127.0.0.1:4040 --interval 600 --cgroup $shop
mkdir /old; mount -t cgroup -o perf_event none /old; shop=/old/shop; mkdir -p $shop/web
work version-1 record -o out/version-1.data --cgroup $shop
refuse() { su $2 -c "/bin/backstay record $3" >out/$1.log 2>&1; echo $? >out/$1.status; }
"""
REFUSALS = {
    "user-all": ("user", "--all", "run backstay with sudo"),
    "user-cgroup": ("user", "--cgroup shop", "run backstay with sudo"),
    "absent": ("root", "--cgroup /tmp", "there is no cgroup '/tmp'; 'cat /proc/PID/cgroup'"),
    "two": ("root", "--all -p 1", "only one of -p, --cgroup and --all"),
    "command": ("root", "--all -- true", "a command or --all, not both"),
    "wall": ("root", "--all --wall", "--wall follows threads"),
    "heap": ("root", "--cgroup shop --heap", "give a command instead of --cgroup"),
    "signal": ("root", "--all --sampler signal", "need the kernel's sampler"),
}
WHOLE = r"^_start;.*;main;"


def build_jail(jail):
    """Only the jail has the program's names."""
    program, debug = jail / "resident", jail / "usr/lib/debug/resident.debug"
    debug.parent.mkdir(parents=True)
    build("record/family.c", "-g", "-static", output=program)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    build("record/family.c", "-fno-stack-clash-protection", output=folder / "family")
    build_jail(folder / "jail")
    (folder / "borrowed").write_text("/usr/lib/x86_64-linux-gnu/libcurl.so.4\n")
    refusals = [f"refuse {name} {user} '{flags}'" for name, (user, flags, _) in REFUSALS.items()]
    return play("x86_64", folder, {}, JOB + "\n".join(refusals))


@pytest.mark.parametrize("name", ["all", "cgroup", "version-1"])
def test_each_process_gets_its_share(results, name):
    profile, messages = outcome(results, name)
    print(messages)
    stacks = sampled(profile)
    stacks.assert_weight(WHOLE + "resident_work;burn", 400)
    stacks.assert_weight(WHOLE + "brief_work", 200)
    stacks.assert_weight("burn", 1000 if name == "all" else 700)
    stacks.assert_weight(WHOLE + "under_large_frame;burn", 300)
    assert bool(stacks.weight("outsider_work")) == (name == "all")
    assert stacks.weight(r"^\[broken: large.*;exit_mmap_") == 0
    cpu_ms = report(profile)["recording"]["cpu_ns"] / 1e6
    stacks.assert_weight("", cpu_ms)


def test_the_kernels_threads_have_whole_stacks_and_idle_time_has_none(results):
    stacks = sampled(outcome(results, "all")[0])
    assert stacks.weight(r"^ret_from_fork.*;kthread_\[k\];.*cleanup_net") > 0
    assert stacks.weight(r"^\[broken.*;kthread_\[k\]") == stacks.weight("do_idle") == 0


def test_processes_have_their_cgroups_and_ends(results):
    processes = report("--view", "processes", outcome(results, "all")[0])["processes"]
    by_command = {process["command"]: process for process in processes}
    assert by_command["/resident resident"]["cgroup"] == "/shop/web"
    assert by_command["./family outsider"]["cgroup"] == "/"
    brief = [process for process in processes if process["command"] == "./family brief"]
    assert len(brief) == 401 and all(process["end_ns"] for process in brief)


@pytest.mark.parametrize("name", ["all", "cgroup"])
def test_the_page_leaves_out_other_peoples_arguments(results, name):
    profile = outcome(results, name)[0]
    page = profile.with_suffix(".html").read_text()
    assert "under_large_frame" in page and "a-secret" not in page
    assert "a-secret" in backstay("export", "--format", "html", "--arguments", profile).stdout


def test_push_labels_by_process_and_cgroup(results):
    outcome(results, "push")
    profile = read_request((results / "request").read_bytes().partition(b"\r\n\r\n")[2])
    assert profile.labels["service_name"] == "shop"
    wanted = {("process", "resident"), ("process", "family"), ("cgroup", "/shop/web")}
    assert wanted <= profile.sample_labels


@pytest.mark.parametrize("name", REFUSALS)
def test_what_cannot_work_is_refused(results, name):
    assert REFUSALS[name][2] in " ".join(outcome(results, name, status=125)[1].split())
