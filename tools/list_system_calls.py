"""list_system_calls.py COMPILER...: prints the initializers of a C array of the names of system
calls, by their numbers on the machine that the compiler builds for."""

import re
import subprocess
import sys

macros = subprocess.check_output(
    [*sys.argv[1:], "-E", "-dM", "-x", "c", "-"], input="#include <sys/syscall.h>", text=True
)
numbered = set(re.findall(r"^#define __NR_(\w+) ", macros, re.MULTILINE))
for name in sorted(numbered & set(re.findall(r"^#define SYS_(\w+) ", macros, re.MULTILINE))):
    print(f'[SYS_{name}] = "{name}",')
