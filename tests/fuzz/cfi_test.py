import struct

from support.unwind_seeds import MACHINES, libraries, sections


def test_cfi(fuzz, seeds):
    for number, (machine, library) in enumerate(libraries()):
        found = sections(library)
        for name, index in (".eh_frame", ".eh_frame_hdr"), (".eh_frame", ""), (".debug_frame", ""):
            if name not in found or (index and index not in found):
                continue
            address, contents = found[name]
            index_address, index_contents = found[index] if index else (0, b"")
            kind = MACHINES.index(machine), name == ".debug_frame"
            opening = struct.pack("<BBHII", *kind, len(index_contents), index_address, address)
            (seeds / f"{number}{index or name}").write_bytes(opening + index_contents + contents)
    fuzz("cfi", "-max_len=1536")
