"""A guest with nothing but busybox, some programs and a script, whose files come back by serial."""

import base64
import io
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from . import images

RESULTS = "results.base64"  # where the emulator must put the second serial port's output


def add_program(root: Path, program: Path) -> None:
    shutil.copy(program, root / "bin")
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"\s/(\S+) \(0x", listing):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{library}", root / library)


def make_initramfs(work: Path, programs: list[Path], script: str) -> Path:
    """The script runs in an empty directory, with the programs on its PATH."""
    root = work / "root"
    (root / "bin").mkdir(parents=True)
    for program in programs:
        add_program(root, program)
    (root / "script").write_text(script)
    shutil.copy(images.HERE / "guest/bare-init", root / "init")
    images.pack_initramfs(root, work / "initramfs")
    return work / "initramfs"


def unpack_results(work: Path) -> Path:
    """A copy of the directory in which the script ran."""
    archive = base64.b64decode((work / RESULTS).read_bytes())
    with tarfile.open(fileobj=io.BytesIO(archive)) as results:
        results.extractall(work / "results")
    return work / "results"
