import gzip

from support.pprof_files import Pprof


def test_pprof(seeds, fuzz):
    file = Pprof("samples/count", "cpu/nanoseconds")
    file.add(11, file.type("cpu/nanoseconds")).add(12, 10).add(14, file.text("cpu"))
    nameless = file.location(mapping=file.mapping("/a", 0x1000), address=0x1010)
    file.sample([nameless, file.location("_Z1fv", "main")], 2, 20, pid=7, thread="t")
    file.sample([nameless, file.location("[broken: why]")], 1, 10, packed=False)
    (seeds / "plain").write_bytes(file.packed())
    (seeds / "gzipped").write_bytes(gzip.compress(file.packed()))
    fuzz("pprof", "-max_len=1024")
