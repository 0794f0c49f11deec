from support.jit_dump import CLOSE, DEBUG_INFO, JitDump


def test_jit_dump(seeds, fuzz):
    for number, (order, flags) in enumerate([("<", 0), (">", 0), ("<", 1)]):
        dump = JitDump(order, flags).add(DEBUG_INFO, 5, [0x1000, 0]).load("f", 0x1000, 64, 1, 10)
        dump.load("g", 0x1020, 64, 2, 30).move(0x1000, 0x1040, 64, 1, 20).add(CLOSE, 40)
        (seeds / f"dump-{number}").write_bytes(bytes(dump))
    (seeds / "map").write_text("\ufeff1000 100 outer\r\n0x1010\t8 inner name \nff0 20 f\nnoise\n")
    fuzz("jit_dump", "-max_len=1024")
