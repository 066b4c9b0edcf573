"""Set the project up in .venv, then run the walkthrough, the tests or JupyterLab."""

from __future__ import annotations

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Each task's extra, and what it runs.
TASKS = {
    "walkthrough": ("lab", ["notebooks/run_walkthrough.py"]),
    "test": ("dev", ["-m", "pytest", "-n", "auto", "--dist", "loadgroup"]),
    "lab": ("lab", ["-m", "jupyterlab", "notebooks"]),
}


def install(extra: str) -> None:
    """Install the project with an extra, unless that was done since pyproject.toml last changed."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamp = HOME / f"installed-{extra}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing digline_lab[{extra}] into .venv ...", flush=True)
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if failed := subprocess.call([*pip, "--editable", f".[{extra}]"], cwd=ROOT):
        sys.exit(failed)
    stamp.write_text(wanted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the task")
    given = parser.parse_args()
    extra, command = TASKS[given.task]
    install(extra)
    # Notebook kernels start whichever python comes first on the path.
    path = f"{PYTHON.parent}{os.pathsep}{os.environ.get('PATH', '')}"
    try:
        return subprocess.call(
            [str(PYTHON), *command, *given.arguments], cwd=ROOT, env=os.environ | {"PATH": path}
        )
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
