"""Runs a cross-built backstay, and programs for its machine, under qemu-user."""

import os
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, Stacks, build, folded, run, sampled

NAMES = ["aarch64", "s390x"]

# Hardening: signed return addresses and landing pads, or at least canaries.
PROTECTION = {"aarch64": "-mbranch-protection=standard", "s390x": "-fstack-protector-strong"}


@dataclass(frozen=True)
class Port:
    name: str

    @property
    def folder(self):
        return ROOT / f"build-{self.name}"

    @property
    def emulator(self):
        """The processor has all that qemu knows, but a quick kind of pointer authentication."""
        cpu = {"aarch64": "max,pauth-impdef=on", "s390x": "max"}[self.name]
        return [f"qemu-{self.name}", "-cpu", cpu]

    def build(self, *arguments, compiler="gcc", **options):
        if compiler.startswith("clang"):
            arguments = (f"--target={self.name}-linux-gnu", *arguments)
        else:
            compiler = f"{self.name}-linux-gnu-{compiler}"
        return build(*map(str, arguments), compiler=compiler, **options)

    def build_flow(self, flags, compiler="g++", **options):
        # Room for scalable vectors, and for the larger frames of s390x.
        words = ["-pthread", "-Wl,-z,now", "-DCOROUTINE_STACK=4096", *flags.split()]
        return self.build("trace/flow.cc", *words, compiler=compiler, **options)

    def build_guarded(self, *arguments, output="prog"):
        """Debian's start files turn BTI off, so all the code is in a library without them."""
        words = [PROTECTION[self.name], "-shared", "-fPIC", "-nostartfiles"]
        library = self.build(*arguments, *words, output=Path(output).with_name("libguarded.so"))
        assert self.name != "aarch64" or "BTI" in run("readelf", "-n", library).stdout
        return self.build(f"-L{library.parent}", "-lguarded", "-Wl,-rpath,$ORIGIN", output=output)

    def run(self, *command, **options):
        environment = os.environ | {"QEMU_LD_PREFIX": str(self.folder / "sysroot")}
        return run(*self.emulator, *command, env=environment, **options)

    def backstay(self, *arguments, **options):
        return self.run(self.folder / "backstay", *arguments, **options)

    def profile(self, verb, *command, flags=()) -> Stacks:
        """The machine's own build reads the result."""
        self.backstay(verb, *flags, "--", *self.emulator, *command)
        return sampled() if verb == "record" else folded()


def each(cases):
    """Parameters for a test that takes a port and more: `cases` maps a port's name to the more."""
    return [(Port(name), *case) for name in NAMES for case in cases.get(name, [])]
