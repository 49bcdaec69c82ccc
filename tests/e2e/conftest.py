"""Fixtures of the end-to-end tests. The harness package describes their use."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import Processes, Programs, Tracer, target  # noqa: E402
from harness.forge import Forge  # noqa: E402

TIME_SCALE = float(os.environ.get("TRACERD_TIME_SCALE", "1"))
KEPT_VARIABLES = {"PATH", "HOME", "LANG", "TMPDIR", "PYTEST_CURRENT_TEST", "TRACERD_EMULATOR",
                  "TRACERD_BIN", "DRRUN", "CHAMPSIM"}


class WorkersOnTheirMainThreads:
    """Only a main thread can handle signals. Under -v, xdist first asks a worker for its version,
    and execnet starts the tests on another thread if the main one has not returned from that."""

    def __init__(self, options):
        self.options = options

    @pytest.hookimpl(hookwrapper=True, optionalhook=True)
    def pytest_xdist_newgateway(self):
        verbose, self.options.verbose = self.options.verbose, 0
        yield
        self.options.verbose = verbose


def pytest_configure(config):
    config.pluginmanager.register(WorkersOnTheirMainThreads(config.option))
    # A terminated run must still end its targets. And a shell starts a background job with some
    # signals ignored, which targets would inherit.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    for marker in (
        "long: takes minutes or needs a large package; run by ./run test-long",
        "sanitize: also run under ASan and UBSan",
        "root: needs root, and is skipped without",
        "time_limit(seconds): how long the test may take before it counts as hung",
    ):
        config.addinivalue_line("markers", marker)


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


@pytest.fixture(autouse=True)
def processes(request):
    """Starts processes and ends them after the test. Fails a test that hangs, with their state."""
    started = Processes()
    marker = request.node.get_closest_marker("time_limit")
    default = 3600 if request.node.get_closest_marker("long") else 120
    limit = TIME_SCALE * (marker.args[0] if marker else default)

    def hung(*_):
        pytest.fail(f"no end after {limit:.0f} s\n{started.describe()}")

    signal.signal(signal.SIGALRM, hung)
    signal.setitimer(signal.ITIMER_REAL, limit)
    yield started
    signal.setitimer(signal.ITIMER_REAL, 0)
    started.close()


@pytest.fixture
def scratch():
    """A directory that every uid can use, short enough for a socket, removed after the test."""
    path = Path(tempfile.mkdtemp(prefix="tracerd-"))
    path.chmod(0o1777)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def mode():
    """The --mode of the `tracer` fixture. @both_engines overrides it."""
    return "exact"


@pytest.fixture
def lacks():
    """What the kernel is to lack for the `tracer` fixture: words of tests/targets/old_kernel.c."""
    return os.environ.get("TRACERD_LACKS")


@pytest.fixture
def tracer(processes, scratch, mode, lacks, monkeypatch):
    """Traces as the current user, through private daemons."""
    programs = Programs.under_test()
    # libc's start-up spends 700 instructions on each variable, and every one may be stepped.
    for name in os.environ.keys() - KEPT_VARIABLES:
        monkeypatch.delenv(name)
    # A worker's stderr may lead nowhere, so sanitizers report to files. LeakSanitizer is off
    # because it needs ptrace on its own process, which the worker forbids.
    log = f"log_path={scratch}/sanitizer"
    monkeypatch.setenv("ASAN_OPTIONS", f"{log}:detect_leaks=0")
    monkeypatch.setenv("UBSAN_OPTIONS", f"{log}:print_stacktrace=1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(scratch))
    if lacks:
        monkeypatch.setenv("LD_PRELOAD", shutil.copy(target("old_kernel.so"), scratch))
        monkeypatch.setenv("TRACERD_LACKS", lacks)
    tracer = Tracer(programs, processes, scratch, mode)
    yield tracer
    tracer.verify_engines()
    reports = [path.read_text() for path in scratch.glob("sanitizer.*")]
    assert not reports, "\n".join(reports)


@pytest.fixture
def forge(scratch):
    """Writes traces record by record."""
    return Forge(scratch, Programs.under_test().report)
