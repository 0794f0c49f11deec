"""Ruby's calls, beside those that caller_locations gives."""

import re
import shutil
from pathlib import Path

import pytest
from support import backstay, build, record, run
from support.running import report
from support.runtimes import installations
from support.scripts import assert_turns, both_views, calls_of, live_threads
from support.scripts import paused, script
from support.snapshots import functions

each_ruby = pytest.mark.parametrize("ruby", installations("ruby"))

PAUSE = r"""
def backtrace
  caller_locations.each { |call| puts "#{call.label}\t#{call.path}\t#{call.lineno}" }
  puts
  $stdout.flush
end
def pause; backtrace; $stdin.sysread(1) rescue exit!; end
"""
SCENES = {
    "methods": """
        module Café
          def self.名前; yield; end
          module Mixed; def mixed; Café.名前 { Café.名前 { pause } }; end; end
          class Base; def a_name_that_is_too_long_for_an_object_slot_to_hold; mixed; end; end
          class Worker < Base
            include Mixed
            def initialize; a_name_that_is_too_long_for_an_object_slot_to_hold; end
            def self.deep(n); n > 0 ? deep(n - 1) : [1].each_index { send(:new) }; end
          end
        end
        Class.new { def nameless; Café::Worker.deep(3000); end }.new.nameless
    """,
    "long": "def long\n" + "x = [x, 1]\n" * 400 + "pause\n" + "x = 1\n" * 50 + "end\nlong",
    "load": """
        File.write('later.rb', "class Later\npause\nend")
        load File.expand_path('later.rb')
    """,
    "fiber": """
        def resumed; Fiber.yield; [1].each_index { pause }; end
        fiber = Fiber.new { resumed }
        2.times { fiber.resume }
    """,
}


def without_class(name):
    """Backtraces have the class only from 3.4 on."""
    return re.sub(r"[\w:]+[#.]", "", name)


def assert_same_calls(thread, backtrace):
    """A backtrace gives a C function the place of its caller."""
    calls = calls_of(thread)
    assert calls[0] == ("IO#sysread", None, None)
    assert len(calls[1:]) == len(backtrace), calls
    for (name, file, line), (label, *place) in zip(calls[1:], backtrace):
        assert label in (name, without_class(name))
        assert not file or [file, line] == place


@each_ruby
@both_views
@pytest.mark.parametrize("scene", SCENES)
def test_the_calls_are_those_of_caller_locations(ruby, view, scene):
    program = script("scene.rb", PAUSE + SCENES[scene])
    with paused(ruby, "--disable-gems", program) as (process, backtrace):
        thread = view(process)[0]
    assert thread["whole"]
    assert_same_calls(thread, backtrace)


@each_ruby
def test_names_have_their_classes_and_callbacks_their_native_callers(ruby):
    program = script("scene.rb", PAUSE + SCENES["methods"])
    with paused(ruby, "--disable-gems", program) as (process, _):
        names = ";".join(reversed(functions(live_threads(process)[0])))
    assert re.search(
        r"<main>;nameless;(Café::Worker\.deep;){3001}Array#each_index;.*;"
        r"block in Café::Worker\.deep;Class#new;.*rb_class_new_instance_pass_kw;.*"
        r"Café::Worker#initialize;Café::Base#a_name_\w+;Café::Mixed#mixed;Café\.名前;"
        r"block in Café::Mixed#mixed;Café\.名前;block \(2 levels\) in Café::Mixed#mixed;"
        r"Object#pause;",
        names,
    )


@each_ruby
def test_each_thread_has_its_own(ruby):
    text = "def waits; Thread.new { pause }.join; end; waits"
    with paused(ruby, "--disable-gems", script("two.rb", PAUSE + text)) as (process, backtrace):
        first, second = filter(calls_of, live_threads(process))
    assert [name for name, _, _ in calls_of(first)] == ["Thread#join", "Object#waits", "<main>"]
    assert_same_calls(second, backtrace)


@each_ruby
def test_a_stripped_library_is_read_too(ruby, monkeypatch):
    name, library = re.search(r"(libruby\S+) => (\S+)", run("ldd", ruby).stdout).groups()
    run("strip", shutil.copy(library, name))
    monkeypatch.setenv("LD_PRELOAD", str(Path(name).resolve()))
    program = script("scene.rb", PAUSE + SCENES["methods"])
    with paused(ruby, "--disable-gems", program) as (process, backtrace):
        monkeypatch.delenv("LD_PRELOAD")
        thread = live_threads(process)[0]
    assert str(Path(name).resolve()) in {frame["binary"] for frame in thread["frames"]}
    assert_same_calls(thread, backtrace)


@each_ruby
@pytest.mark.parametrize("sampler, jit", [("perf", []), ("signal", []), ("perf", ["--yjit"])])
@pytest.mark.plain
def test_sampled_calls_are_those_of_the_moment(ruby, sampler, jit):
    if jit and "YJIT" not in run(ruby, *jit, "--version", status=None).stdout:
        pytest.skip("this Ruby has no JIT")
    text = """
        LIST, BIG = ['x'] * 500, 7**9000
        def joins; LIST.join; end
        def squares; BIG.pow(2); end
        def outer; [1].each_index { squares }; end
        def run; (joins; outer) while Process.times.utime < 0.6; end
        run
    """
    stacks = record(
        ruby, "--disable-gems", *jit, script("turns.rb", text), flags=["--sampler", sampler]
    )
    outer = ["Object#outer", "Array#each_index", "block in Object#outer"]
    callers = {
        "rb_ary_join": ["Object#run", "Object#joins", "Array#join"],
        "rb_big_pow": ["Object#run", *outer, "Object#squares", "Integer#pow"],
    }
    assert_turns(stacks, "rb", callers)


@each_ruby
@pytest.mark.plain
def test_a_dropped_method_does_not_lend_its_name(ruby):
    text = """
        LIST, BIG = ['x'] * 5000, 7**30000
        while Process.times.utime < 0.6
          {joins: 'LIST.join', squares: 'BIG.pow(2)'}.each do |name, work|
            Class.new { class_eval "def #{name}; #{work}; end" }.new.send(name)
          end
        end
    """
    callers = {"rb_ary_join": ["joins", "Array#join"], "rb_big_pow": ["squares", "Integer#pow"]}
    assert_turns(record(ruby, "--disable-gems", script("drops.rb", text)), "rb", callers)


def test_an_unknown_version_keeps_its_native_stacks():
    script(
        "future.c",
        """
        const int ruby_api_version[] = {9, 1, 0};
        int ruby_init(void) { for (volatile int i = 0; i < 50000000; i++) {} return 0; }
        int main(void) { return ruby_init(); }
        """,
    )
    backstay("record", "--", build("future.c", "-rdynamic"))
    assert "Ruby 9.1 is not one of" in str(report())


@pytest.mark.plain
def test_the_time_of_compiled_code_goes_to_its_method():
    ruby = ["/usr/bin/ruby", "--disable-gems", "--yjit", "--yjit-exec-mem-size=4"]
    if "+YJIT" not in run(*ruby, "--version", status=None).stdout:
        pytest.skip("this Ruby has no YJIT")
    text = "def count; i = 0; i += 1 while i < 20000; end; 5000.times { count }"
    stacks = record(*ruby, script("counts.rb", text))
    assert stacks.weight(r"Object#count_\[rb\];\[jit\]") > 0
    callees = backstay("report", "--callees", "Object#count").stdout
    assert "Object#count" in callees and not re.search(r"%.*\[jit\] ", callees)
