"""With address randomisation off, stepping and translating give the same records."""

import pytest

from harness.process import without_randomisation
from harness.tiers import long


@pytest.mark.parametrize("command", [
    long(["/usr/bin/sort", "--buffer-size=1M", "--parallel=1", "input"]),
    ["/bin/gzip", "-6", "--stdout", "input"],
], ids=["sort", "gzip"])
def test_same_records(tracer, command):
    (tracer.directory / "input").write_text("".join(f"{i * 7919 % 101} x\n" for i in range(40)))
    settings = {"env": {"LC_ALL": "C"}, "preexec_fn": without_randomisation}
    translated, stepped = (tracer.using(mode=mode).launch(*command, **settings)
                           for mode in ("exact", "step"))
    assert translated.stdout == stepped.stdout == tracer.native(*command, **settings)
    ours, reference = ([row[1:] for row in run.trace.rows()] for run in (translated, stepped))
    assert len(reference) > 50000
    for index, (row, expected) in enumerate(zip(ours, reference)):
        assert row == expected, f"row {index}, after {reference[max(index - 4, 0):index]}"
    assert len(ours) == len(reference)
