"""A rule that cannot be right is followed by nobody, and its correction by everybody."""

import re

import pytest

from cli.library_test import SHARED, embed
from support import backstay, build, folded, record, run

pytestmark = pytest.mark.plain  # the library is never built with sanitizers


def program(*flags, is_corrected=False):
    library = build("library/plugin.S", "-shared", "-DFRAME=24", "-DLOW_CFA", output="wrong.so")
    return build("cfi/relayed.c", embed(library, "right.so") if is_corrected else library, *flags)


@pytest.mark.parametrize("is_corrected, ending", [(False, "bad rule\n"), (True, "whole\n")])
def test_the_library(is_corrected, ending):
    assert run(program("-DWALK", *SHARED, is_corrected=is_corrected)).stdout == ending


@pytest.mark.parametrize("is_corrected", [False, True])
def test_the_tracer(is_corrected):
    traced = backstay("trace", program("-finstrument-functions", is_corrected=is_corrected))
    assert ("searching the stack" in traced.stderr) != is_corrected
    assert folded() == {"main": 1, "main;callback": 1}


def test_the_recorder_corrects_it_by_itself():
    stacks = [stack for stack in record(program()) if "callback" in stack]
    assert stacks and all(re.match("_start;[^[]*;main;relay;callback", stack) for stack in stacks)
