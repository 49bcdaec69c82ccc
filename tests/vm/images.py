"""Debian's kernels and a root file system, built once and kept in build-vm/."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
CACHE = SOURCE / "build-vm"
SUITE = "bookworm"
KERNELS = {"5.10": "bullseye", "6.1": "bookworm"}  # and the release that has it
NEWEST = "6.1"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

GUEST_PACKAGES = [
    "bash-completion", "binutils", "dbus", "g++", "libcap2-bin", "make", "perl", "procps",
    "python3", "python3-pytest", "python3-pytest-instafail", "strace", "systemd", "systemd-sysv",
    "udev", "zsh",
]
MODULES = ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4"]


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def apt_source(suite: str) -> str:
    """A line of sources.list for that release, at the mirror which the host uses."""
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror; add one, and run apt-get update")
    return f"deb [signed-by={KEYRING}] {mirrors[0]} {suite} main"


def download_kernel(suite: str, work: Path) -> Path:
    """With package lists of its own, so that the host's stay as they are."""
    (work / "lists/partial").mkdir(parents=True)
    (work / "sources.list").write_text(apt_source(suite) + "\n")
    settings = [f"-oDir::Etc::SourceList={work}/sources.list", "-oDir::Etc::SourceParts=-",
                f"-oDir::State::Lists={work}/lists", "-oDir::State::status=/dev/null",
                f"-oDir::Cache={work}", "-oAPT::Sandbox::User=root", "-qq"]
    output("apt-get", *settings, "update")
    depends = output("apt-cache", *settings, "depends", "linux-image-amd64")
    package = re.findall(r"Depends: (linux-image-\S+)", depends)[0]
    subprocess.run(["apt-get", *settings, "download", package], cwd=work, check=True)
    return next(work.glob("*.deb"))


def kernel_tree(linux: str) -> Path:
    """The unpacked package of one of KERNELS."""
    tree = CACHE / f"linux-{linux}"
    if not tree.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            work = Path(name)
            output("dpkg-deb", "--extract", download_kernel(KERNELS[linux], work), work / "tree")
            output("depmod", "--basedir", work / "tree", kernel_version(work / "tree"))
            (work / "tree").rename(tree)
    return tree


def kernel_version(tree: Path) -> str:
    return next((tree / "lib/modules").iterdir()).name


def kernel(linux: str = NEWEST) -> Path:
    return next(kernel_tree(linux).glob("boot/vmlinuz-*"))


def pack_initramfs(directory: Path, archive: Path) -> None:
    """Adds busybox to the directory, which has an `init`, and packs it."""
    for name in ("bin", "dev", "proc", "sys"):
        (directory / name).mkdir(exist_ok=True)
    shutil.copy("/bin/busybox", directory / "bin")
    names = "\n".join(str(path.relative_to(directory)) for path in sorted(directory.rglob("*")))
    with archive.open("wb") as file:
        subprocess.run(["cpio", "--create", "--format=newc", "--quiet"], cwd=directory,
                       input=names.encode(), stdout=file, check=True)


def disk_initramfs(archive: Path, linux: str) -> None:
    """An initramfs that starts systemd from the first disk, with the second on /mnt."""
    tree = kernel_tree(linux)
    listing = output("modprobe", "--dirname", tree, "--set-version", kernel_version(tree),
                     "--all", "--show-depends", *MODULES)
    # crc32c-intel does not load on every emulated CPU.
    paths = [path for path in re.findall(r"insmod (\S+)", listing) if "-intel" not in path]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "modules").mkdir()
        for index, path in enumerate(dict.fromkeys(paths)):
            shutil.copy(path, directory / f"modules/{index:02}.ko")
        shutil.copy(HERE / "guest/init", directory)
        pack_initramfs(directory, archive)


def make_disk(directory: Path, image: Path) -> None:
    image.unlink(missing_ok=True)
    output("mke2fs", "-qF", "-t", "ext4", "-d", directory, image, "6G")


def root_disk(packages: list[str]) -> Path:
    """Debian with these packages too. The guest has no network to fetch any."""
    wanted = ",".join(sorted({*GUEST_PACKAGES, *packages}))
    unit = HERE / "guest/scenario.service"
    digest = hashlib.sha256(wanted.encode() + unit.read_bytes()).hexdigest()[:12]
    image = CACHE / f"root-{digest}.img"
    if not image.exists():
        CACHE.mkdir(exist_ok=True)
        for stale in CACHE.glob("root-*.img"):
            stale.unlink()
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            root = Path(name) / "root"
            output("mmdebstrap", "--quiet", "--variant=apt", f"--include={wanted}", SUITE, root,
                   apt_source(SUITE))
            shutil.copy(unit, root / "etc/systemd/system")
            make_disk(root, Path(name) / "image")
            (Path(name) / "image").rename(image)
    return image
