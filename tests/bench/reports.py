"""How fast the basic reports and the exports read a trace."""

from . import measure
from .paths import ATTACH, REPORT
from .settings import Settings
from .table import Row
from .workloads import WORKLOADS


def reports(settings: Settings) -> list[Row]:
    """Millions for each CPU second: instructions (counts, check), accesses (hot), else records"""
    trace = settings.directory / "reports.trace"
    rows: list[Row] = []
    for name in settings.workloads:
        workload = WORKLOADS[name](settings.directory, settings.scale / 5)
        measure.run([ATTACH, "-o", trace, "--", *workload.command], workload.environment)
        counts = measure.counts(trace)
        records = counts.instructions + counts.accesses
        commands = {
            "counts": (["counts"], counts.instructions),
            "check": (["check"], counts.instructions),
            "hot": (["hot"], counts.accesses),
            **{form: (["export", "--format", form, "-o", "-"], records)
               for form in ("drmemtrace", "champsim", "lackey", "din")},
        }
        row: Row = {"program": name}
        for title, (command, work) in commands.items():
            costs = [measure.run([REPORT, *command, trace]) for _ in range(settings.repeats)]
            row[title] = work / measure.Spread.of(cost.cpu for cost in costs).median / 1e6
        rows.append(row)
    return rows
