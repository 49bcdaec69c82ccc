"""Builds the wheel for pip. It needs no other package, as many cluster nodes can download none."""

import base64
import hashlib
import io
import os
import re
import shlex
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PROTO = TOP / "proto"
VERSION = re.findall(r"\bversion: '(.*?)'", (TOP / "meson.build").read_text())[0]
METADATA = f"""Metadata-Version: 2.1
Name: tracerd
Version: {VERSION}
Summary: Reads the memory traces of tracerd as NumPy arrays
Requires-Python: >=3.9
Requires-Dist: numpy>=1.21
"""
# ctypes loads the library, so it suits every version of Python.
TAG = "py3-none-" + re.sub("[-.]", "_", sysconfig.get_platform())
SOURCES = ("python/rows.c", "block.c", "events.c", "format/*.c", "read/*.c")


def compile_library() -> bytes:
    compiler, *flags = (shlex.split(os.environ.get(name, default))
                        for name, default in (("CC", "cc"), ("CFLAGS", ""), ("LDFLAGS", "")))
    with tempfile.NamedTemporaryFile() as library:
        if subprocess.call([*compiler, "-std=gnu17", "-O2", "-D_GNU_SOURCE", f"-I{TOP}", "-shared",
                            "-fPIC", "-fno-semantic-interposition", "-Wl,-Bsymbolic", *flags[0],
                            *(path for pattern in SOURCES for path in sorted(PROTO.glob(pattern))),
                            "-o", library.name, *flags[1], "-lzstd", "-lxxhash"]):
            raise SystemExit("tracerd needs the headers and libraries of zstd and xxHash: "
                             "libzstd-dev and libxxhash-dev, or libzstd-devel and xxhash-devel")
        return Path(library.name).read_bytes()


def record_of(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None,
                metadata_directory: object = None) -> str:
    name, about = f"tracerd-{VERSION}-{TAG}.whl", f"tracerd-{VERSION}.dist-info"
    files = {f"tracerd/{path.name}": path.read_bytes()
             for path in sorted((PROTO / "python/tracerd").iterdir()) if path.is_file()}
    files["tracerd/_rows.so"] = compile_library()
    files[f"{about}/METADATA"] = METADATA.encode()
    files[f"{about}/WHEEL"] = (f"Wheel-Version: 1.0\nGenerator: tracerd\nRoot-Is-Purelib: false\n"
                               f"Tag: {TAG}\n").encode()
    files[f"{about}/RECORD"] = "".join([*map(record_of, files, files.values()),
                                        f"{about}/RECORD,,\n"]).encode()
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    folder = f"tracerd-{VERSION}"
    about = tarfile.TarInfo(f"{folder}/PKG-INFO")
    about.size = len(METADATA)
    with tarfile.open(Path(sdist_directory, f"{folder}.tar.gz"), "w:gz") as archive:
        archive.addfile(about, io.BytesIO(METADATA.encode()))
        for name in ("meson.build", "pyproject.toml", "proto"):
            archive.add(TOP / name, f"{folder}/{name}")
    return f"{folder}.tar.gz"
