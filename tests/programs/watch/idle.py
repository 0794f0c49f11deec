"""`hoard` keeps `want` waiting for a lock, while other threads idle in three ways."""

import queue
import threading
import time
from pathlib import Path

lock, event, jobs = threading.Lock(), threading.Event(), queue.Queue()


def want():
    with lock:
        pass


def await_event():
    while not event.wait(0.01):
        continue


def await_job():
    jobs.get()


def await_end(thread):
    thread.join()


def start(function, *arguments):
    """Returns once the thread is in its wait: it then sleeps although it could have the GIL."""
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    sleeps = 0
    while sleeps < 3:
        time.sleep(0.002)
        status = Path(f"/proc/self/task/{thread.native_id}/stat").read_text()
        sleeps = sleeps + 1 if ") S " in status else 0
    return thread


def hoard():
    with lock:
        start(want)
        time.sleep(0.05)


start(await_event)
start(await_end, start(await_job))
hoard()
event.set()
jobs.put(None)
