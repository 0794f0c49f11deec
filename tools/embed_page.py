"""Makes the C source that holds web/page.html, with its style sheets and modules inside it.

usage: embed_page.py PAGE OUTPUT DEPFILE

A module may use only `import { a, b } from "./file.js"`, and `export` before a declaration.
No two modules may have the same name, even in different folders.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

STYLE = re.compile(r'<link rel="stylesheet" href="([^"]+)" />')
SCRIPT = re.compile(r'<script type="module" src="([^"]+)"></script>')
IMPORT = re.compile(r'^import (\{[^}]*\}) from "(\.[\w./]+)";$', re.MULTILINE)
EXPORT = re.compile(r"^export (?=(?:const|class|function) (\w+))", re.MULTILINE)
UNSUPPORTED = re.compile(r"^(import|export)\b.*|</script|<!--", re.MULTILINE | re.IGNORECASE)
POLICY_MARK, DATA_MARK = "@POLICY@", '"@PROFILE@"'


def link(path: Path, linked: dict[Path, str]) -> None:
    """Adds the module after those that it imports, as a function whose result is its exports."""
    if path in linked:
        return
    if any(other.name == path.name for other in linked):
        sys.exit(f"{path}: another module has this name")
    source = path.read_text(encoding="utf-8")
    for _, name in IMPORT.findall(source):
        link((path.parent / name).resolve(), linked)
    body = EXPORT.sub("", source)
    body = IMPORT.sub(lambda found: f'const {found[1]} = modules["{Path(found[2]).name}"];', body)
    if fault := UNSUPPORTED.search(body):
        sys.exit(f"{path}: cannot embed '{fault[0]}'")
    exports = ", ".join(EXPORT.findall(source))
    linked[path] = f'modules["{path.name}"] = (() => {{\n{body}return {{ {exports} }};\n}})();\n'


def allowance(text: str) -> str:
    """What a content security policy needs to let this text, and no other, take effect."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def assemble(path: Path) -> tuple[str, list[Path]]:
    """Returns the page, and the files that went into it."""
    page = path.read_text(encoding="utf-8")
    sheets = {name: path.parent / name for name in STYLE.findall(page)}
    styles = {name: sheet.read_text(encoding="utf-8") for name, sheet in sheets.items()}
    [script_name] = SCRIPT.findall(page)
    linked: dict[Path, str] = {}
    link(path.with_name(script_name), linked)
    script = "const modules = {};\n" + "".join(linked.values())
    policy = (
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src {' '.join(map(allowance, styles.values()))}; script-src {allowance(script)}"
    )
    page = page.replace(POLICY_MARK, policy)
    page = STYLE.sub(lambda found: f"<style>{styles[found[1]]}</style>", page)
    page = SCRIPT.sub(lambda _: f'<script type="module">{script}</script>', page)
    return page, [*sheets.values(), *linked]


def c_array(name: str, text: str) -> str:
    lines = text.encode().splitlines(keepends=True)
    literals = ('"' + "".join(f"\\{byte:o}" for byte in line) + '"\n' for line in lines)
    return f"const char {name}[] =\n{''.join(literals)};\n"


def main(page_path: Path, output: Path, depfile: Path) -> None:
    page, sources = assemble(page_path)
    before, after = page.split(DATA_MARK)
    output.write_text(c_array("page_before_data", before) + c_array("page_after_data", after))
    names = [str(path).replace(" ", "\\ ") for path in [output, *sources]]
    depfile.write_text(f"{names[0]}: {' '.join(names[1:])}\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
