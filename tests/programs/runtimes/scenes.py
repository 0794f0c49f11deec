"""scenes.py SCENE...: puts a thread to sleep in each scene, and prints where Python says that they
are: {thread: [[function, file, line], ...]}, from the leaf on. It ends with its input."""

import asyncio
import functools
import json
import os
import sys
import threading
import types

ready = threading.Semaphore(0)
never = threading.Lock()
never.acquire()
truths = {}


def rest():
    """It is one line, so that the truth stays true."""
    (tell(sys._getframe()), ready.release(), never.acquire())


def tell(frame):
    calls = truths[threading.get_native_id()] = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", "")
        name = name if name.endswith(code.co_name) else code.co_name
        calls.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back


class Outer:
    class Inner:
        def __init__(self, then):
            then()

    @property
    def method(self):
        def nested():
            return [self.Inner(rest) for _ in "x"]

        return (lambda: nested())()


def names():
    sorted([1], key=lambda _: Outer().method)


def constructor():
    """Specialized calls of __init__ have a frame of Python's own between."""
    for then in [int] * 100 + [rest]:
        Outer.Inner(then)


def decorator():
    @functools.wraps(names)
    def wrapper():
        rest()

    wrapper()


def generators():
    def inner():
        yield rest()

    def outer():
        yield from inner()

    sum(item for item in outer())


def thrown():
    def inner():
        try:
            yield
        finally:
            rest()

    def outer():
        yield from inner()

    generator = outer()
    next(generator)
    generator.throw(KeyError)


def coroutines():
    async def items():
        await asyncio.sleep(0)
        yield rest()

    async def task():
        async for _ in items():
            pass

    asyncio.run(task())


def traced():
    def hook(frame, event, argument):
        return rest() if event == "line" else hook

    def watched():
        yield

    sys.settrace(hook)
    next(watched())


def foreign_letters():
    source = "def größe(): 名前()\ndef 名前(): 𠀀()\ndef 𠀀(): rest()\ngröße()"
    exec(compile(source, "/nowhere/é日本😀.py", "exec"), {"rest": rest})


def odd_lines():
    filler = "".join(f"    x = {n}\n" for n in range(3000))
    source = "\n" * 70000 + f"def far():\n{filler}    max(\n" + "\n" * 500 + "[1], key=call)\nfar()"
    exec(compile(source, "far.py", "exec"), {"call": lambda _: rest()})


def renamed():
    text = type("Text", (str,), {})
    code = (lambda: rest()).__code__.replace(co_name="alias", co_filename=text("a text.py"))
    types.FunctionType(code, globals())()


def recursion(depth=2000):
    return recursion(depth - 1) if depth else rest()


def abyss():
    recursion(40000)


def greenlets():
    import greenlet

    greenlet.greenlet(names).switch()


def main():
    sys.setrecursionlimit(100000)
    for scene in sys.argv[1:]:
        threading.Thread(target=globals()[scene], daemon=True).start()
        ready.acquire()
    print(json.dumps(truths), flush=True)
    sys.stdin.read()
    os._exit(0)


main()
