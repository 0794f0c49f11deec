"""`backstay view` in tmux, on profiles whose every figure is known."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
from support import backstay, build
from support.profiles import Described, Profile, Trace
from support.running import report
from support.tmux import Terminal

WORKER, HELPER = (10, 11, "prog", "worker"), (20, 20, "helper", "helper")


def save_server():
    """100 samples, one in each millisecond, in this order."""
    profile = Profile("./server --port 80", metrics=("samples", "faults"))
    copy = profile.frame("copy", binary="/lib/libc.so.6")
    inlined = profile.frame("render", "escape")
    for stack, count, details in [
        ("main serve parse", 40, {}),
        (["main", "serve", "parse", copy], 10, {}),
        (["main", "serve", inlined], 20, {}),
        (["work", "flush", copy], 15, {"thread": WORKER}),
        ("main walk walk visit walk", 10, {"thread": HELPER}),
        ("lost", 5, {"broken": "no unwind information"}),
    ]:
        for _ in range(count):
            profile.add(stack, **details)
    return profile.add("main touch", 3, metric="faults").totals(cpu_ms=104).save()


@pytest.fixture
def terminal():
    with Terminal() as opened:
        yield opened


@pytest.fixture
def view(terminal):
    save_server()
    terminal.start("view").expect("q quit")
    yield terminal
    assert terminal.press("q").status() == 0


def widths(screen, name):
    """Of the boxes in the row that has the name, but for the last."""
    row = next(line for line in screen.splitlines() if f"▏{name}" in line)
    return {box.strip(): len(box) + 1 for box in row.split("▏")[1:-1]}


def test_the_first_screen_has_the_graph_and_its_trust(view):
    screen = view.expect(r"^\./server --port.* 100 samples", r"95\.0% whole$", r"^! 5\.0% of")
    assert widths(screen, "main") == {"main": 64, "work": 12}
    assert widths(screen, "parse")["parse"] == 40


def test_the_graph_zooms_by_key_and_by_mouse(view):
    view.press("Down", "Down", "Enter").expect(
        r"^serve  prog +total 70\.0% \(70\)", without="▏work"
    )
    assert widths(view.screen(), "parse") == {"parse": 57}
    view.press("BSpace").expect("▏walk", without="▏work")
    view.escape().expect("▏work")
    view.click("flush").expect(r"^flush  prog +total 15\.0%", without="▏main")
    view.press("i").expect("▏parse +▏copy +▏escape")


def test_a_broken_stack_hangs_from_its_reason(view):
    view.press("Down", "Right", "Right").expect(r"^\[broken: no unwind information\] +total 5\.0%")
    view.press("7").expect("95.0% of the stacks are whole", r"5\.0% in lost")


def test_the_table_sorts_and_counts_recursion_once(view):
    view.press("4").expect(r"40\.0% +50\.0% +40  parse.*\n.*25\.0% +25\.0% +25  copy +libc.so.6")
    view.expect(r"10\.0% +10\.0% +10  walk", r"escape \(inlined\)")
    view.press("Right").expect(r"Binary\n.* 80\.0% +80  main")


def test_the_tree_opens_in_both_directions(view):
    view.press("3").expect(r"70\.0% +▾ serve", r"15\.0% +▸ work", without="flush")
    view.click("work").expect("^work  prog")
    view.press("Right").expect(r"15\.0% +▸ flush")
    view.press("i", "Down", "Right").expect(
        r"25\.0% +▾ copy.*\n.*15\.0% +▸ flush.*\n.*10\.0% +▸ parse"
    )


def test_callers_and_callees_lead_on_and_back(view):
    view.type("5/copy\r").expect(
        r"15\.0%.* flush.*\n.*10\.0%.* parse", "^copy  libc", "Calls nothing"
    )
    view.press("Up", "Down", "Enter").expect(r"^parse  prog +total 50\.0% \(50\)  self 40\.0%")
    view.expect(r"Called by\n.*50\.0%.* serve", r"Calls\n.*10\.0% +10\.0% +copy")
    view.press("BSpace").expect("^copy  libc")
    view.type("/walk\r").expect(r"Called by\n.*10\.0%.* visit.*\n\nwalk  prog +total 10\.0%")


def test_search_counts_each_stack_once(view):
    view.type("/AL").expect(r"Search: AL +10\.0% of stacks match")
    view.press("C-u").type("/^(copy|flush)$/").expect(r"25\.0% of stacks match")
    view.press("Enter").expect(r"^(copy|flush) .*total 15\.0%")
    view.press("n", "n").expect(r"^copy .*total 10\.0%")
    view.press("p").expect(r"^copy .*total 15\.0%")
    view.type("//(/").expect("not a valid expression")
    view.escape().expect("q quit", without="match")


@pytest.mark.parametrize(
    "keys, flags",
    [
        ("/copy\rx", "--without copy"),
        ("/parse\ro", "--function parse"),
        ("/serve\rr", "--callees serve"),
        ("/copy\rb", "--binary /lib/libc.so.6"),
        ("Twork\r", "--thread 11"),
        ("Phelp\r", "--process 20"),
        ("t+++-\r", "--time 0-0.026"),
        ("l", "--no-inlines"),
        ("gg", "--by binary"),
    ],
)
def test_a_key_filters_as_the_flag_does_in_report(view, keys, flags):
    view.type("4" + keys + "/\r")
    rows = report("--view", "flat", *flags.split())["functions"]
    expected = [(row["name"], row["own"]) for row in rows if row["own"]]
    assert expected
    pattern = ".*\n".join(rf".* {own}  {re.escape(name)}\b" for name, own in expected)
    view.expect(re.escape(flags) + "$", "^" + pattern)


def test_flags_start_as_filters_that_escape_takes_back(terminal):
    save_server()
    terminal.start("view", "--thread", "prog", "--without", "copy")
    terminal.expect(r"^65\.0% of the samples: --thread prog --without copy$")
    terminal.escape().expect(r"^75\.0% of the samples: --thread prog$")
    terminal.escape().expect("▏work", without="of the samples")


def test_the_mouse_chooses_a_range_of_time(view):
    bars = view.screen().splitlines()[1]
    start, end = re.search("[▁-▇]", bars).start(), bars.index(" 104 ms") - 1
    screen = view.drag(1, (start + end) // 2 + 6, end).expect("--time", without="▏parse")
    time = re.search(r"--time (\S+)", screen)[1]
    weight = report("--time", time)["selection"]["weight"]
    view.expect(rf"^{weight}\.0% of the samples")
    view.drag(1, end, end).expect("▏parse", without="--time")


def test_metrics_and_totals(view):
    view.press("8").expect(r"75\.0% +100% +75  prog\n.*25\.0% +25\.0% +25  libc.so.6")
    view.press("Down", "Enter").expect("--binary /lib/libc.so.6", "25  copy")
    view.escape().expect(without="--binary")
    view.press("m").expect("^faults", r"100% +100% +3  touch", without="parse")
    view.press("M", "Up", "Enter").expect("^samples", "40  parse")


def test_a_runtimes_frames_fold_and_unfold(terminal):
    profile = Profile()
    stack = [profile.runtime("Py_RunMain"), profile.script("handle", "/app.py", 3)]
    profile.add([*stack, profile.runtime("list_sort")], 5).save()
    terminal.start("view").expect("▏handle", without="list_sort")
    terminal.press("f").expect("--frames all", "▏list_sort")


def test_a_trace_has_calls_and_time_per_call(terminal):
    trace = Trace()
    trace.count("main", 1, 1000)
    trace.count("main step", 400, 800_000)
    trace.save()
    terminal.start("view").expect("Sums over the whole run")
    terminal.press("4").expect(r"400 +2\.00 µs  step")
    terminal.press("t").expect("only sums")


def test_source_and_assembly_open_at_the_hottest_line(terminal):
    backstay("record", "--", build("-g", "view/obey.c"), input="first\n")
    terminal.start("view").expect("q quit")
    terminal.type("6/spin\r").expect(r"%.* sink \+= i; /\* the hot line", r"^▌.*% .*(add|mov)")
    terminal.tmux("resize-window", "-x", 160, "-y", 30)
    terminal.expect("Line.* +Self +Total +Instruction")


def test_names_stay_text_and_wide_ones_keep_the_columns(terminal):
    names = ["evil\033[2J\033]0;title\a\nname", "関数" * 30, "e\u0301\udcff%n"]
    profile = Profile("prog \033[31m")
    for name in names:
        profile.add(["main", name], thread=(1, 1, "\033[H", "\033[H"))
    profile.save()
    terminal.start("view").expect("▏evil\ufffd\\[2J", "▏関数関数", "e\u0301\ufffd%n")
    screen = terminal.press("4").expect("Binary")
    rows = [row for row in screen.splitlines() if row.endswith(" prog")]
    assert len(rows) == 4
    assert (
        len({len(row) + row.count("関") + row.count("数") - row.count("\u0301") for row in rows}) == 1
    )
    terminal.press("T").expect("\ufffd\\[H")
    assert terminal.ask("#{pane_title}") != "title"


def test_without_colour_or_unicode_boxes_can_still_be_told_apart():
    save_server()
    with Terminal(NO_COLOR="1", LC_ALL="C") as terminal:
        assert terminal.start("view").expect(r"^\|main-{59}\|work-{7}\|").isascii()
        for key, sign in ("4", "Amount"), ("7", "trusted"), ("1", r"\|main"):
            terminal.press(key).expect(sign)
            styles = ";".join(re.findall(r"\033\[([\d;]*)m", terminal.screen("-e"))).split(";")
            assert "7" in styles and set(styles) <= {"", "0", "1", "2", "3", "4", "7", "39", "49"}


def test_an_unknown_terminal_and_a_missing_locale_are_no_obstacle():
    save_server()
    with Terminal(TERM="from-the-future", LC_ALL="xx_XX.UTF-8") as terminal:
        terminal.start("view").expect("▏main")


def test_caveats_take_few_rows(terminal):
    profile = Profile().add("main", 50).add("lost", 50, broken="no unwind information")
    profile.totals(cpu_ms=900, lost_samples=70, lost_notices=9, throttles=9).save(finished=False)
    screen = terminal.start("view").expect(r"7: \d+ more")
    assert len(re.findall("^! ", screen, re.MULTILINE)) == 2
    terminal.press("7").expect("cut short")


def test_any_keys_at_any_size_leave_it_working(view):
    chance = random.Random(1)
    keys = [
        *"12345678csitmxorbflgnp*z+-?jk",
        *"Up Down Left Right Enter BSpace Tab End NPage".split() * 2,
    ]
    for width, height in (1, 1), (7, 3), (20, 5), (300, 90), (41, 8), (80, 24):
        view.tmux("resize-window", "-x", width, "-y", height)
        view.press(*chance.choices(keys, k=250))
    view.press("7", "Home").expect("What was recorded", "q quit")


def test_an_empty_profile_says_so(terminal):
    Described({"samples": {}}).save()
    terminal.start("view").expect("No samples seen")
    assert terminal.type("23456871csxtT\rq").status() == 0


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "ABRT", "USR1", "RTMIN"])
def test_the_terminal_is_restored_after_a_signal(terminal, name):
    save_server()
    terminal.enter("ulimit -c 0; backstay view").expect("q quit")
    assert terminal.state() != terminal.first_state
    number = getattr(signal, "SIG" + name)
    os.kill(terminal.child(), number)
    assert terminal.status() == 128 + number


def test_it_stops_and_goes_on_as_a_job(view):
    view.press("4").expect("Amount")
    view.press("C-z").expect_shell()
    view.enter("fg").expect("Amount")
    view.press("Down").expect("^copy  libc")


@pytest.mark.parametrize("words, status", [(["view"], 2), (["top", "--", "touch", "ran"], 125)])
def test_without_a_terminal_it_names_report(words, status):
    message = backstay(*words, status=status).stderr
    assert "not a terminal" in message and "'backstay report'" in message
    assert not Path("ran").exists()


def test_a_bad_filter_or_file_is_an_error_before_the_screen_is_taken(terminal):
    save_server()
    terminal.start("view", "--thread", "wroker").expect("no thread .* 'wroker'; nearest: 'worker'")
    assert terminal.status() == 2
    terminal.start("view", "/dev/null").expect("the file is empty")
