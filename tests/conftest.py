import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.chance import stolen  # noqa: E402 (only what is imported later is rewritten)


# A background job starts with these ignored, and would pass that on to the programs under test.
for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    """The browsers' tests are the longest. At the end, they would leave the other workers idle."""
    items.sort(key=lambda item: item.path.parent.name != "web")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Every test runs in an empty folder of its own, with no debuginfod server."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp()))
    monkeypatch.setenv("GOCACHE", str(Path(__file__).parents[1] / "build/go-cache"))


@pytest.fixture(autouse=True)
def stolen_time_from_zero():
    stolen.restart()
