"""Set up .venv on first use, then run one task in it. Needs only Python.

python dev.py example [OVERRIDE ...]    run the shipped example
python dev.py test [PYTEST_OPTION ...]  run the tests
python dev.py lint                      run ruff, mypy and the layer check
python dev.py setup                     only install what the last two need
"""

import ast
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = (ROOT / ".python-version").read_text().strip()
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")

# Each task's dependency groups, and its commands.
TASKS = {
    "example": ([], [["evalflow", "run"]]),
    "test": (["test"], [["pytest", "-n", "2", "--dist", "loadfile", "--no-loadscope-reorder"]]),
    "lint": (
        ["lint"],
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
    "setup": (["test", "lint"], []),
}
# uv reads none of pip's settings, so those that say where packages come from are passed on.
UV_VARIABLES = {"index-url": "UV_DEFAULT_INDEX", "cert": "SSL_CERT_FILE", "proxy": "ALL_PROXY"}


def run(program: str, *arguments: str, **variables: str) -> None:
    if status := subprocess.call([BIN / program, *arguments], cwd=ROOT, env=variables | os.environ):
        sys.exit(status)


def pips_settings() -> dict[str, str]:
    """Return them as uv's variables."""
    listed = subprocess.check_output([BIN / "python", "-m", "pip", "config", "list"], text=True)
    settings = dict(line.split("=", 1) for line in listed.splitlines())
    return {
        variable: ast.literal_eval(value)
        for section in ("global", "install", ":env:")  # The last one wins.
        for name, variable in UV_VARIABLES.items()
        if (value := settings.get(f"{section}.{name}"))
    }


def create_venv() -> None:
    """Any Python may run this file, so the project's own is looked for."""
    is_this_one = sys.version.startswith(f"{PYTHON}.")
    if not (python := sys.executable if is_this_one else shutil.which(f"python{PYTHON}")):
        sys.exit(f"evalflow needs Python {PYTHON}. Install it, and run this with it.")
    if subprocess.call([python, "-m", "venv", VENV], cwd=ROOT):
        sys.exit("Could not create .venv.")


def install(groups: list[str]) -> None:
    """Install at the pinned versions, unless that was done since they last changed."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    state = hashlib.sha256(pins).hexdigest()
    stamps = [VENV / f"installed-{group}" for group in ("base", *groups)]
    if all(stamp.exists() and stamp.read_text() == state for stamp in stamps):
        return
    print("Installing into .venv.", flush=True)
    if not any(BIN.glob("pip*")):
        create_venv()
    if not any(BIN.glob(f"pip{PYTHON}*")):
        sys.exit(f".venv was not made with Python {PYTHON}. Delete it, and run this again.")
    pinned = ["install", "-q", "-c", "constraints.txt"]
    run("python", "-m", "pip", *pinned, "uv")
    wanted = ["-e", ".", *(f"--group={group}" for group in groups)]
    run("uv", "pip", *pinned, f"--python={VENV}", *wanted, **pips_settings())
    for stamp in stamps:
        stamp.write_text(state)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    groups, commands = TASKS[sys.argv[1]]
    install(groups)
    for command in commands:
        run(*command, *sys.argv[2:])
