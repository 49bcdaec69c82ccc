"""What trace-report writes is for its owner alone, and a page tells no arguments unasked."""

import shutil
import stat

import pytest

WRITERS = [
    "counts -o out/file", "dump -o out/file", "hot --json -o out/file", "html -o out/file",
    "bbv -o out/file --pc-file out/pcs", "cut -o out/file",
    "export --format din -o out/file.gz", "export --format champsim -o out/%t",
    "export --format drmemtrace -o out/new/directory",
    "sharing --numalize out/new/directory", "numa --topology 2x2 --numalize out/new",
]


def two_threads(forge, **header):
    forge.thread(100).store(0x5000).load(0x7000).end()
    forge.thread(101).store(0x5008).end()
    return forge.write(**header)


def modes(paths):
    return {stat.S_IMODE(path.stat().st_mode) for path in paths}


@pytest.mark.parametrize("command", WRITERS)
def test_new_and_old_files_are_private(tracer, forge, scratch, command):
    words = [tracer.programs.report, *command.split(), two_threads(forge).path]
    (scratch / "out").mkdir()
    tracer.native(*words, umask=0)
    made = list((scratch / "out").rglob("*"))
    files = [path for path in made if path.is_file()]
    assert modes(files) == {0o600} and modes(set(made) - set(files)) <= {0o700}

    # That directory has to be empty.
    if "drmemtrace" not in command:
        for path in files:
            path.write_text("old" * 1_000_000)
            path.chmod(0o666)
        tracer.native(*words, umask=0)
        assert modes(files) == {0o600}
        assert not any(b"oldold" in path.read_bytes() for path in files)


@pytest.mark.parametrize("command", ["html", "cut"])
def test_another_users_file_is_left_alone(tracer, forge, scratch, command):
    user = tracer.as_user()
    trace = shutil.copyfile(two_threads(forge).path, scratch / "readable")
    trace.chmod(0o644)
    (scratch / "open").mkdir(mode=0o755)
    theirs = scratch / "open/theirs"
    theirs.write_text("theirs")
    theirs.chmod(0o666)
    report = user.spawn(user.programs.report, command, "-o", theirs, trace)
    report.finish(2)
    assert "another user" in report.stderr and theirs.read_text() == "theirs"


@pytest.mark.parametrize("command", [["/bin/solver", "--key=SECRET"], ["/bin/solver --key=SECRET"]])
def test_the_page_has_arguments_only_on_request(forge, command):
    trace = two_threads(forge, command=command)
    page = trace.report("html").stdout
    assert "/bin/solver" in page and "SECRET" not in page
    assert "--key=SECRET" in trace.report("html", "--arguments").stdout
