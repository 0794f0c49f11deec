"""Builds and runs programs for the architectures that this machine only emulates."""

from pathlib import Path

import pytest

from support import build, run

on_each_machine = pytest.mark.parametrize("machine", ["aarch64", "s390x"])


def cross_library(machine, name):
    return Path(f"/usr/{machine}-linux-gnu/lib") / name


def cross_build(machine, *arguments, compiler="gcc", **options):
    if compiler == "clang":
        return build(f"--target={machine}-linux-gnu", *arguments, compiler=compiler, **options)
    return build(*arguments, compiler=f"{machine}-linux-gnu-{compiler}", **options)


def emulate(machine, *command, **options):
    return run(f"qemu-{machine}", "-L", f"/usr/{machine}-linux-gnu", *command, **options)


def copy_text(machine, file, output):
    run(f"{machine}-linux-gnu-objcopy", "-O", "binary", "-j", ".text", file, output)
    return Path(output)
