"""The installed versions of runtimes, and a program for each."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import run


def installations(program, system_program=None):
    """Parameters for a test: the path of the system's program, and of each version that
    './dev runtimes' has installed."""
    system = shutil.which(system_program or program, path="/usr/bin") or shutil.which(program)
    found = [pytest.param(Path(system), id="system")]
    if folder := os.environ.get("BACKSTAY_RUNTIMES"):
        for path in sorted(Path(folder).glob(f"{program}-*/bin/{program}")):
            found.append(pytest.param(path, id=path.parts[-3]))
    return found


# The same program in each language. `work` waits for a line, and then calls one function that
# computes, one that sleeps, one that reads /dev/zero, and one that allocates a large block.
CHORES = {
    "py": """
import sys, time
def spin():
    end = time.process_time() + 0.3
    while time.process_time() < end: sum(i for i in range(5000))
def nap(): time.sleep(0.2)
def load(): return open("/dev/zero", "rb", 0).read(65536)
def grow(): return bytearray(8 << 20)
def work():
    print("ready", flush=True)
    sys.stdin.readline()
    spin(); nap(); load(); grow()
work()
""",
    "js": """
const fs = require("fs");
function spin() {
  const start = process.cpuUsage().user;
  for (let x = 0; process.cpuUsage().user < start + 300000; ) for (let i = 0; i < 1e6; i++) x ^= i;
}
function nap() { Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200); }
function load() { fs.readSync(fs.openSync("/dev/zero"), Buffer.alloc(65536)); }
function grow() { return Buffer.alloc(8 << 20); }
function work() {
  fs.writeSync(1, "ready\\n");
  fs.readSync(0, Buffer.alloc(1));
  spin(); load(); grow(); nap();
}
work();
""",
    "java": """
public class Chores {
    static long sink;
    static void spin() { for (long i = 0; i < 300_000_000; i++) sink = sink * 31 + i; }
    static void nap() throws Exception { Thread.sleep(200); }
    static void load() throws Exception {
        new java.io.FileInputStream("/dev/zero").read(new byte[65536]);
    }
    static Object grow() { return java.nio.ByteBuffer.allocateDirect(8 << 20); }
    static void work() throws Exception {
        System.out.println("ready");
        System.in.read();
        spin(); load(); grow(); nap();
    }
    public static void main(String[] arguments) throws Exception { work(); }
}
""",
    "rb": """
def spin
  finish = Process.times.utime + 0.3
  5000.times { |i| i * i } while Process.times.utime < finish
end
def nap = sleep(0.2)
def load = File.open("/dev/zero").sysread(65536)
def grow = "x" * (8 << 20)
def work
  STDOUT.syswrite("ready\\n")
  STDIN.gets
  spin; nap; load; grow
end
work
""",
    "php": """<?php
function spin() { for ($i = $x = 0; $i < 40000000; $i++) $x ^= $i; }
function nap() { usleep(200000); }
function load() { return fread(fopen("/dev/zero", "r"), 65536); }
function grow() { return str_repeat("x", 8 << 20); }
function work() {
    echo "ready\\n";
    fgets(STDIN);
    spin(); nap(); load(); grow();
}
work();
""",
    "pl": """
sub spin { my ($end, $x) = (times)[0] + 0.3; while ((times)[0] < $end) { $x ^= $_ for 1 .. 5000 } }
sub nap { select(undef, undef, undef, 0.2) }
sub load { open(my $zeros, "<", "/dev/zero"); sysread($zeros, my $bytes, 65536) }
sub grow { my $size = 8 << 20; my $block = "x" x $size }
sub work {
    syswrite(STDOUT, "ready\\n");
    <STDIN>;
    spin(); nap(); load(); grow();
}
work();
""",
    "lua": """
function spin()
  local finish = os.clock() + 0.3
  while os.clock() < finish do for i = 1, 50000 do local _ = i * i end end
end
function nap() os.execute("sleep 0.2") end
function load() io.open("/dev/zero"):read(65536) end
function grow() local _ = string.rep("x", 8 << 20) end
function work()
  print("ready") io.stdout:flush()
  local _ = io.read()
  spin() nap() load() grow()
end
work()
""",
}


def chores(language):
    """Writes that program, and returns its command."""
    source = Path(f"Chores.{language}")
    source.write_text(CHORES[language])
    if language == "java":
        run("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", source)
        return ["java", "-Xmx32m", "-XX:+UseSerialGC", "Chores"]
    programs = {
        "py": ["/usr/bin/python3", "-I", "-S"],
        "js": ["node"],
        "rb": ["ruby", "--disable-gems"],
        "php": ["env", "USE_ZEND_ALLOC=0", "php", "-n"],
        "pl": ["perl"],
        "lua": ["lua5.4"],
    }
    return [*programs[language], source]


@contextlib.contextmanager
def waiting(*command):
    """Gives the process once it waits for its line. It gets that at the end, at the latest."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
    assert process.returncode == 0
