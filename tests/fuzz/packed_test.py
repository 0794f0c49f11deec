from support import backstay
from support.unwind_seeds import libraries


def test_packed(fuzz, seeds):
    for number, (_, library) in enumerate(libraries()):
        backstay("cfi", "pack", "--infer", library, "-o", seeds / str(number))
    fuzz("packed", "-max_len=1024")
