"""PHP's calls, beside those that debug_backtrace gives."""

import re

import pytest
from support import backstay, build, record, run
from support.running import report
from support.runtimes import installations
from support.scripts import assert_turns, both_samplers, both_views, calls_of, live_threads
from support.scripts import paused, script
from support.snapshots import functions

each_php = pytest.mark.parametrize("php", installations("php"))

# Each entry tells where a call was made, which is the place of the next one out. A fiber's stack
# ends where it was started.
PAUSE = r"""<?php
function backtrace() {
    $calls = debug_backtrace();
    foreach ($calls as $i => $call) {
        $outer = $calls[$i + 1] ?? ['function' => '{main}'];
        $class = explode("\0", $outer['class'] ?? '')[0];
        if ($class == 'Fiber') break;
        $name = ($class ? "$class::" : '') . $outer['function'];
        if ($name == 'require') $name = 'include ' . basename($call['file']);
        echo $name, "\t", $call['file'] ?? '', "\t", $call['line'] ?? '', "\n";
    }
    echo "\n";
}
function pause() { backtrace(); fread(STDIN, 1); }
"""
SCENES = {
    "methods": """
        trait Named { function 名前() { pause(); } }
        class Café {
            use Named;
            static function make() { return new Café(); }
            function __construct() { $this->missing(); }
            function __call($name, $arguments) { (fn() => $this->名前())(); }
        }
        function deep($n) { $n ? deep($n - 1) : eval('Café::make();'); }
        (new class { function run() { deep(3000); } })->run();
    """,
    "callbacks": """
        class Dropped { function __destruct() { pause(); } }
        function drop() { new Dropped(); return 0; }
        function compare() { $list = [1, 2]; usort($list, 'drop'); }
        array_map(function () { compare(); }, [1]);
    """,
    "generators": """
        function inner() { yield 1; pause(); }
        function middle($n) { yield from $n ? middle($n - 1) : inner(); }
        function outer() { yield from middle(200); }
        function consume() { foreach (outer() as $value); }
        consume();
    """,
    "include": r"""
        file_put_contents('later.php', "<?php\npause();");
        function load() { require 'later.php'; }
        load();
    """,
    "fiber": """
        function resumed() { Fiber::suspend(); array_map('pause', [1]); }
        $fiber = new Fiber('resumed');
        $fiber->start();
        $fiber->resume();
    """,
}


@each_php
@both_views
@pytest.mark.parametrize("scene", SCENES)
def test_the_calls_are_those_of_debug_backtrace(php, view, scene):
    with paused(php, "-n", script("scene.php", PAUSE + SCENES[scene])) as (process, backtrace):
        (thread,) = view(process)
    assert thread["whole"]
    assert calls_of(thread) == [("fread", None, None), *backtrace]


@each_php
def test_a_callback_is_under_the_native_code_that_made_it(php):
    with paused(php, "-n", script("scene.php", PAUSE + SCENES["callbacks"])) as (process, _):
        names = ";".join(reversed(functions(*live_threads(process))))
    assert re.search(
        "{main};array_map;.*zend_call_function;execute_ex;.*{closure[^;]*;compare;usort;"
        ".*zend_call_function;.*;drop;.*zend_objects_destroy_object;.*Dropped::__destruct",
        names,
    )


TURNS = """<?php
    function by_md5($text) { return md5($text); }
    function by_sha1($text) { return sha1($text); }
    function outer($text) { return array_map('by_sha1', [$text]); }
    $text = str_repeat('x', 10000);
    while (($used = getrusage())['ru_utime.tv_sec'] < 1 && $used['ru_utime.tv_usec'] < 600000)
        for ($i = 0; $i < 100; $i++) { by_md5($text); outer($text); }
"""
TURN_CALLERS = {
    "PHP_MD5Update": ["{main}", "by_md5", "md5"],
    "PHP_SHA1Update": ["{main}", "outer", "array_map", "by_sha1", "sha1"],
}


@each_php
@both_samplers
@pytest.mark.plain
def test_sampled_calls_are_those_of_the_moment(php, sampler):
    stacks = record(php, "-n", script("turns.php", TURNS), flags=["--sampler", sampler])
    assert_turns(stacks, "php", TURN_CALLERS)


@pytest.mark.plain
@pytest.mark.parametrize("mode", ["tracing", "function"])
def test_with_the_jit_a_stack_is_true_or_says_that_it_is_broken(mode):
    settings = ["zend_extension=opcache", "opcache.enable_cli=1", "opcache.jit_buffer_size=8M"]
    settings += [f"opcache.jit={mode}", "opcache.file_update_protection=0"]
    php = ["/usr/bin/php", "-n", *(f"-d{setting}" for setting in settings)]
    if run(*php, "-r", "echo opcache_get_status()['jit']['on'];").stdout != "1":
        pytest.skip("this PHP has no JIT")
    stacks = record(*php, script("turns.php", TURNS))
    for native, calls in TURN_CALLERS.items():
        work = stacks.within(native)
        true = ".*".join(rf";{call}_\[php\]" for call in calls)
        work.assert_at_least(rf"^\[broken|{true}", 0.995)


def test_an_unknown_build_keeps_its_native_stacks():
    script(
        "future.c",
        """
        char executor_globals[4000], php_build_provider;
        int zend_execute(void) { for (volatile int i = 0; i < 50000000; i++) {} return 0; }
        int main(void) { return zend_execute(); }
        """,
    )
    backstay("record", "--", build("future.c", "-rdynamic"))
    assert "PHP 8.5 or later is laid out in an unknown way" in str(report())
