TEXT = """creator: callgrind-3
pid: 7
positions: instr line
event: T : time (ms)
events: Ir T Memory_(bytes)
ob=(1) /a
fl=(1) a.c
fn=(1) main
0x10 20 5 1 -1
fi=(2) b.h
cob=(2) PHP
cfn=(2) f
calls=2 0x90 7
* +1 40 2
cfn=(3) g
calls=1 0 0
+2 -1 9
fn=(3)
1 1 9
cfn=(1)
calls=1 0 0
1 1 3
ob=(2)
fn=(2)
1 1 40 .
totals: 54
"""


def test_callgrind(seeds, fuzz):
    (seeds / "valgrind").write_text(TEXT)
    call = "fn={}\n1 5\ncfn={}\ncalls=1 1\n1 {}\n".format
    calls = (
        call("[root]", "a", 9) + call("[broken: x]", "a", 5) + call("a", "b", 7) + call("b", "a", 2)
    )
    (seeds / "cycle").write_text("events: ns\n" + calls)
    fuzz("callgrind", "-max_len=1024")
