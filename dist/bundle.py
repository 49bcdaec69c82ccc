"""Usage: bundle.py WORK. Packs what dist/build made there, with libraries and their notices."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

OLDEST_GLIBC = (2, 28)
GLIBC = {"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0",
         "librt.so.1"}
PRIVATE = "lib/tracerd"
# Compiled in: static libraries, inline functions, and the HTML report's charts.
EMBEDDED = ["libiberty-dev", "libinih-dev", "libjs-chart.js", "libzycore-dev"]
COMMON_LICENCES = Path("/usr/share/common-licenses")
SOURCE = Path(__file__).resolve().parents[1]

NOTICE = f"""\
tracerd's tarball holds the software below. Each has a folder here with its licence.
The files in {PRIVATE} are unchanged from the package named, and you may replace them.
A conda-forge package's folder also has its recipe, with any patches and the address and
checksum of the source. `apt-get source NAME=VERSION` fetches that of a Debian package.
"""


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def needed(file: Path) -> set[str]:
    return set(re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", file)))


def objections(file: Path, bundled: set[str]) -> list[str]:
    """What the file asks of its host beyond the oldest glibc."""
    found = sorted(needed(file) - GLIBC - bundled)
    versions = output("readelf", "--version-info", "--wide", file).partition("Version needs")[2]
    for name in re.findall(r"Name: (GLIBC_\S+)", versions):
        number = re.fullmatch(r"GLIBC_([\d.]+)", name)
        if not number or tuple(map(int, number[1].split("."))) > OLDEST_GLIBC:
            found.append(name)
    for paths in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", output("readelf", "--dynamic", file)):
        found += [path for path in paths.split(":") if not path.startswith("$ORIGIN")]
    return found


class Bundle:
    def __init__(self, top: Path, sdk: Path) -> None:
        self.top, self.sdk = top, sdk
        self.notices = top / "share/doc/tracerd/third-party"
        self.credits: set[str] = set()
        packages = [json.loads(path.read_text()) for path in sdk.glob("conda-meta/*.json")]
        self.owners = {sdk / name: package for package in packages for name in package["files"]}

    def credit_conda(self, package: dict[str, Any]) -> Path:
        """Returns the package as it was published, without the SDK's path written into it."""
        unpacked = Path(package["extracted_package_dir"])
        if not unpacked.exists():
            sys.exit(f"{unpacked} is gone from micromamba's cache; remove {self.sdk} and try again")
        folder = self.notices / package["name"]
        shutil.copytree(unpacked / "info/licenses", folder, dirs_exist_ok=True)
        shutil.make_archive(str(folder / "recipe"), "gztar", unpacked / "info", "recipe")
        if "LGPL-3" in package["license"]:  # which is written as an addition to the GPL
            shutil.copy(COMMON_LICENCES / "GPL-3", folder)
        self.credits.add("{name} {version} (conda-forge, {build}): {license}".format(**package))
        return unpacked

    def credit_debian(self, package: str) -> None:
        name, version = output("dpkg-query", "--show", "--showformat",
                               "${source:Package} ${source:Version}", package).split()
        folder = self.notices / name
        folder.mkdir(parents=True, exist_ok=True)
        text = Path(shutil.copy(f"/usr/share/doc/{package}/copyright", folder)).read_text()
        for licence in re.findall(rf"{COMMON_LICENCES}/([\w.-]*\w)", text):
            shutil.copy(COMMON_LICENCES / licence, folder)
        self.credits.add(f"{name} {version} (Debian)")

    def add_libraries_of(self, file: Path) -> None:
        for name in needed(file) - GLIBC:
            copy, source = self.top / PRIVATE / name, (self.sdk / "lib" / name).resolve()
            if copy.exists() or not source.exists():
                continue
            if source in self.owners:
                source = self.credit_conda(self.owners[source]) / source.relative_to(self.sdk)
            else:
                self.credit_debian(output("dpkg-query", "--search", source).partition(":")[0])
            shutil.copyfile(source, copy)
            self.add_libraries_of(copy)

    def fill(self) -> None:
        (self.top / PRIVATE).mkdir()
        ours = [*self.top.glob("bin/*"), (self.top / "lib/libtracerd.so").resolve()]
        for file in ours:
            # Unlike RUNPATH, RPATH comes before the LD_LIBRARY_PATH that a cluster's modules set.
            output("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/../{PRIVATE}", file)
            self.add_libraries_of(file)
        libraries = list((self.top / PRIVATE).iterdir())
        faults = [f"{file.name} needs {what} of its host" for file in ours + libraries
                  for what in objections(file, {library.name for library in libraries})]
        if faults:
            sys.exit("\n".join(faults))
        for package in EMBEDDED:
            self.credit_debian(package)
        (self.notices / "README").write_text("\n".join([NOTICE, *sorted(self.credits), ""]))


def install(objects: Path, top: Path) -> None:
    output("meson", "install", "-C", objects, "--no-rebuild", "--strip", "--destdir", top)
    for folder in ("systemd", "sysusers.d"):  # they name a fixed place, and need root
        shutil.rmtree(top / "lib" / folder)
    for name in ("README.md", "CHANGELOG.md"):
        shutil.copy(SOURCE / name, top / "share/doc/tracerd")
    # pkg-config would look for the bundled libraries' own files.
    description = top / "lib/pkgconfig/tracerd.pc"
    description.write_text(re.sub(r"(?m)^\w+\.private:.*\n", "", description.read_text()))


def main(work: Path) -> None:
    project = json.loads(output("meson", "introspect", "--projectinfo", work / "objects"))
    name = f"tracerd-{project['version']}-x86_64"
    with tempfile.TemporaryDirectory(dir=work) as stage:
        install(work / "objects", Path(stage, name))
        Bundle(Path(stage, name), work / "sdk").fill()
        output("tar", "--create", "--gzip", "--sort=name", "--owner=0", "--group=0",
               "--numeric-owner", "--mode=u+w,go-w,a+rX,a-s", "--directory", stage,
               "--file", Path(stage, "packed"), name)
        print(Path(stage, "packed").rename(work / f"{name}.tar.gz"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
