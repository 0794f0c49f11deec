"""Lua's calls, beside those that debug.getinfo gives."""

import re

import pytest
from support import backstay, build, record
from support.running import report
from support.runtimes import installations
from support.scripts import assert_turns, both_samplers, both_views, calls_of, live_threads
from support.scripts import paused, script
from support.snapshots import functions

each_lua = pytest.mark.parametrize("lua", installations("lua", "lua5.4"))

# It prints the Lua functions of the running coroutine, and then of those in `resumers`.
PAUSE = r"""
resumers = {}
local function backtrace(thread, level)
  for i = level, math.huge do
    local call = debug.getinfo(thread, i, "Snl")
    if not call then return end
    if call.what ~= "C" then
      io.write(call.name or "", "\t", call.source:sub(2), "\t", call.currentline, "\n")
    end
  end
end
function pause()
  backtrace(coroutine.running(), 1) for _, t in ipairs(resumers) do backtrace(t, 0) end
end
function pause_here() pause() io.write("\n") io.flush() io.read() end
"""
SCENES = {
    "functions": """
        Account = {}
        function Account:deposit() pause_here() end
        local object = {method = function() Account:deposit() end}
        local function upvalue() object:method() end
        local function jumps() return upvalue() end
        local function deep(n) if n > 0 then deep(n - 1) else (jumps or print)() end end
        local function spread(...) local alias = deep; alias(...) end
        spread(300)
    """,
    "callbacks": """
        local magic = setmetatable({}, {__index = function() pause_here() os.exit() end})
        local function compare() return magic.missing end
        function replace() table.sort({1, 2}, compare) end
        local function iterate() pcall(string.gsub, "x", "x", replace) end
        for _ in iterate do end
    """,
    "coroutines": """
        local function yields() coroutine.yield() pause_here() end
        local inner = coroutine.wrap(function() pcall(yields) end)
        local outer = coroutine.create(function() inner() inner() end)
        resumers = {outer, (coroutine.running())}
        coroutine.resume(outer)
    """,
    "long": "local x\n" + "x = {x}\n" * 300 + "\n" * 300 + "pause_here()\n",
}


def assert_same_calls(thread, backtrace):
    """Where a function has a name of each kind, that in a table is taken."""
    calls = [call for call in calls_of(thread) if call[1]]
    assert [place for _, *place in calls] == [place for _, *place in backtrace[2:]]
    for (name, _, _), (truth, _, _) in zip(calls, backtrace[2:]):
        assert not truth or name.startswith("<") or name.split(".")[-1] == truth


def names_from_root(lua, scene):
    with paused(lua, script("scene.lua", PAUSE + SCENES[scene])) as (process, _):
        return ";".join(reversed(functions(*live_threads(process))))


@each_lua
@both_views
@pytest.mark.parametrize("scene", SCENES)
def test_the_calls_are_those_of_getinfo(lua, view, scene):
    with paused(lua, script("scene.lua", PAUSE + SCENES[scene])) as (process, backtrace):
        (thread,) = view(process)
    assert thread["whole"]
    assert_same_calls(thread, backtrace)


@each_lua
def test_names_come_from_tables_then_call_sites_then_places(lua):
    assert re.search(
        r";<scene.lua>;spread;alias;(deep;){300}<scene.lua:\d+>;method;Account.deposit;"
        r"pause_here;io.read;",
        names_from_root(lua, "functions"),
    )


@each_lua
def test_a_callback_is_under_the_native_code_that_made_it(lua):
    assert re.search(
        r";pcall;string.gsub;.*lua_pcallk;.*lua_callk;.*;replace;table.sort;.*lua_callk;.*;<",
        names_from_root(lua, "callbacks"),
    )
    assert re.search(
        r";coroutine.resume;.*lua_resume;.*;inner;.*lua_resume;.*;pcall;.*;pause_here;",
        names_from_root(lua, "coroutines"),
    )


def host():
    return build("runtimes/lua_host.c", "-pthread", "-llua5.4")


@pytest.mark.parametrize("entry", ["call", "pcall", "resume"])
def test_each_thread_of_a_host_has_its_own(entry):
    scene = script("scene.lua", PAUSE + SCENES["functions"])
    with paused(host(), entry, scene) as (process, backtrace):
        first, second = live_threads(process)
    assert not calls_of(first)
    assert_same_calls(second, backtrace)


@both_samplers
@pytest.mark.plain
def test_a_host_that_runs_no_lua_keeps_whole_stacks(sampler):
    stacks = record(host(), "idle", flags=["--sampler", sampler])
    stacks.within(";lua_").assert_at_least(r"^(?!\[broken).*;use_tables;lua_", 0.9)
    assert not stacks.weight(r"_\[lua\]|^\[broken: runtime's frames half-built")


@pytest.mark.plain
def test_a_host_that_links_lua_statically_keeps_its_own_functions_in_reports():
    source = """
        #include <lua5.4/lauxlib.h>
        static int collide(lua_State *state) { for (volatile int i = 0; i < 2e8; i++) {} return 0; }
        int main(void) {
            lua_State *state = luaL_newstate();
            lua_register(state, "hit", collide);
            return luaL_dostring(state, "hit()");
        }
    """
    script("game.c", source)
    stacks = record(build("game.c", "-rdynamic", "-w", "-l:liblua5.4.a", "-lm"))
    stacks.assert_at_least(r";hit_\[lua\];.*collide", 0.8)
    assert re.search(r"^ ?(100|[89]\d\.\d)%.* collide ", backstay("report").stdout, re.MULTILINE)


WORK = """
    DIGITS, SPARSE = "0." .. ("3"):rep(150), {}
    for i = 1, 8000 do SPARSE[i] = true end
    for i = 1, 8000 do SPARSE[i] = nil end
"""


@each_lua
@both_samplers
@pytest.mark.plain
def test_sampled_calls_are_those_of_the_moment(lua, sampler):
    text = """
        function parses() for _ = 1, 20 do tonumber(DIGITS) end end
        function scans() next(SPARSE) end
        function turns() while true do scans() coroutine.yield() end end
        local resume = coroutine.wrap(turns)
        while os.clock() < 0.6 do for _ = 1, 100 do parses() resume() end end
    """
    stacks = record(lua, script("turns.lua", WORK + text), flags=["--sampler", sampler])
    callers = {
        "lua_stringtonumber": ["<turns.lua>", "parses", "tonumber"],
        "lua_next": ["<turns.lua>", "resume", "turns", "scans", "next"],
    }
    assert_turns(stacks, "lua", callers)


@each_lua
@pytest.mark.plain
def test_a_dropped_function_does_not_lend_its_name(lua):
    text = """
        local chunk = "local function %s() for _ = 1, 50 do %s end end %s()"
        while os.clock() < 0.5 do
          for name, work in pairs{parses = "tonumber(DIGITS)", browse = "next(SPARSE)"} do
            load(chunk:format(name, work, name), "=same")()
          end
        end
    """
    stacks = record(lua, script("drops.lua", WORK + text)).within("<same>")
    callers = {"lua_stringtonumber": ["parses", "tonumber"], "lua_next": ["browse", "next"]}
    assert_turns(stacks, "lua", callers)


@pytest.mark.parametrize("program, name", [("lua5.3", "Lua 5.3.6"), ("luajit", "LuaJIT")])
def test_other_versions_keep_their_native_stacks(program, name):
    backstay("record", "--", program, "-e", "while os.clock() < 0.1 do end")
    assert f"{name} is not one of" in str(report())
