from support.unwind_seeds import MACHINES

EXPRESSIONS = {
    "plt": "7708 8000 3f 1a 3b 2a 33 24 22",
    "realigned": "77c000 06 2308",
    "scalable": "8f00 1110 22 1108 922e00 1e 22",
    "loop": "35 31 1c 12 28faff 13 7600",
    "every_constant": "0801 09ff 0a0100 0bffff 0c01000000 1001 117f 1d 1b 17 16 14 1501 9404",
}


def test_expression(fuzz, seeds):
    for number, machine in enumerate(MACHINES):
        for name, code in EXPRESSIONS.items():
            (seeds / f"{name}-{machine}").write_bytes(bytes([number]) + bytes.fromhex(code))
    fuzz("expression", "-max_len=160")
