TEXT = "[process 1: a];[thread 2: b];[broken: c];main;f_[k] 12\r\n# x\n\nmain;ü\t1.5e1\r\r 3\n"


def test_folded(seeds, fuzz):
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        (seeds / encoding).write_bytes(TEXT.encode(encoding))
    (seeds / "fractions").write_text("a;b 0.25\na 0.013\n")
    (seeds / "differential").write_text("a 1 2\nb 3 4\n")
    fuzz("folded", "-max_len=512")
