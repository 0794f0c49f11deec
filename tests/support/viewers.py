"""Browsers and other tools' viewers are slow, and show nothing more under sanitizers."""

import json

import pytest
from support import BUILD


def leave_viewers_to_plain_build():
    options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    if any(each["name"] == "b_sanitize" and each["value"] != "none" for each in options):
        pytest.skip("the files were written; the plain build's pass opens them")
