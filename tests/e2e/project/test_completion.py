"""Bash and zsh completion, typed into real shells."""

import os
import pty
import re
import shutil
from pathlib import Path

import pytest

from harness import SOURCES

COMPLETIONS = SOURCES.parents[1] / "client/completion"
BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")

# In both shells, Ctrl-T prints the line as it stands, and clears it.
BASH_SETUP = f"""
source {BASH_COMPLETION}; source {COMPLETIONS}/tracerd.bash
bind -x '"\\C-t": printf "<<%s>>" "$READLINE_LINE"; READLINE_LINE='
"""
ZSH_SETUP = """
fpath=($ZDOTDIR $fpath); autoload compinit; compinit -u -D
show() { print -n "<<$BUFFER>>"; BUFFER= }; zle -N show; bindkey -e '^T' show
"""

EXAMPLES = {
    "trace-attach --dura": "trace-attach --duration",
    "trace-attach --exit": "trace-attach --exit-after-tracing",
    "trace-attach --wait": "trace-attach --wait-for-reader",
    "trace-attach --mode sa": "trace-attach --mode sample",
    "trace-attach --mode=f": "trace-attach --mode=faults",
    "trace-attach -o uni": "trace-attach -o unique.trace",
    "trace-attach --max-size uni": "trace-attach --max-size uni",
    "trace-attach --follow -- trace-repo": "trace-attach --follow -- trace-report",
    "trace-report cou": "trace-report counts",
    "trace-report dump --disas": "trace-report dump --disassemble",
    "trace-report dump --format js": "trace-report dump --format jsonl",
    "trace-report dump --json uni": "trace-report dump --json unique.trace",
    "tracerd --check": "tracerd --check-config",
}


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(tracer, scratch, shell):
    if not shutil.which(shell) or not BASH_COMPLETION.exists():
        pytest.skip("needs zsh and bash-completion")
    (scratch / "unique.trace").touch()
    (scratch / "bashrc").write_text(BASH_SETUP + "PS1=prompt%")
    (scratch / ".zshrc").write_text(ZSH_SETUP + "PS1=prompt%%")
    shutil.copy(COMPLETIONS / "tracerd.zsh", scratch / "_tracerd")
    programs = tracer.programs
    path = f"{programs.attach.parent}:{programs.daemon.parent}:/usr/bin:/bin"
    ours, theirs = pty.openpty()
    options = ["--rcfile", "bashrc"] if shell == "bash" else ["--no-globalrcs"]
    tracer.spawn(shell, *options, "-i", "+m", stdin=theirs, stdout=theirs, stderr=theirs,
                 env={"PATH": path, "ZDOTDIR": scratch, "HOME": scratch, "TERM": "vt100"})
    os.close(theirs)

    def await_text(pattern):
        seen = ""
        while not (match := re.search(pattern, seen, re.DOTALL)):
            seen += os.read(ours, 4096).decode(errors="replace")
        return match

    await_text("prompt%")
    for typed, expected in EXAMPLES.items():
        os.write(ours, f"{typed}\t\x14".encode())
        assert await_text("<<(.*?)>>")[1].rstrip(" =") == expected
    os.close(ours)
