"""Works in threads that come and go, and in a child that it forks."""

import os
import threading
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sorted(range(1000), key=lambda number: -number)


def in_thread():
    burn(0.02)


def in_child():
    burn(0.1)


if not os.fork():
    in_child()
else:
    for _ in range(4):
        threads = [threading.Thread(target=in_thread) for _ in range(3)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    os.wait()
