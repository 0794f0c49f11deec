"""The releases of Go that are tested."""

import os

import pytest

NEWER = os.environ.get("GO")
WITHOUT_NEWER = pytest.mark.skipif(not NEWER, reason="GO does not name a Go of 1.26 or later")

each_go = pytest.mark.parametrize(
    "go", [pytest.param("go", id="Debian's"), pytest.param(NEWER, id="newer", marks=WITHOUT_NEWER)]
)
