"""Every way in which trace-report reads a trace. The benchmarks use it too, without the harness."""

from pathlib import Path


def every_report(directory: Path) -> dict[str, list[str | Path]]:
    """The arguments for each. Those that write files do so in this empty directory."""
    plain = ("counts", "check", "dump", "hot", "heap", "sharing", "numa", "cache", "reuse", "html",
             "summary", "phases", "names")
    return {
        **{name: [name] for name in plain},
        "hot --folded": ["hot", "--folded"],
        "bbv": ["bbv", "--interval", "10K"],
        "cut": ["cut", "-o", directory / "part.trace"],
        "drmemtrace": ["export", "--format", "drmemtrace", "-o", directory],
        "champsim": ["export", "--format", "champsim", "-o", directory / "%t"],
        **{form: ["export", "--format", form] for form in ("lackey", "din", "callgrind",
                                                           "ramulator", "dramsim3")},
    }
