"""What the tests of the cfi commands share."""

import json
from pathlib import Path

from support import backstay, build, run

FAULTS = {
    ("no_cfi", "missing"),
    ("wrong_frame_size", "wrong-cfa"),
    ("forgotten_register", "wrong-register"),
    ("borrowed_return_slot", "wrong-return-address"),
}


def faulty_library(*flags, output="libfaults.so"):
    return build("-shared", "cfi/faults.S", *flags, output=output)


def system_library(name):
    return Path(run("gcc", f"-print-file-name={name}").stdout.strip()).resolve()


def check(*arguments, status=1):
    return json.loads(backstay("cfi", "check", "--json", *arguments, status=status).stdout)


def faults(report):
    return {(finding["function"], finding["kind"]) for finding in report["findings"]}
