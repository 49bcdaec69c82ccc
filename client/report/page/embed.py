"""Usage: embed.py PAGE ASSET... Prints C that holds the page with its styles and scripts inside."""

import re
import sys
from pathlib import Path

MARK = "@REPORT@"


def c_array(name: str, text: str) -> str:
    return f"const unsigned char {name}[] = {{{','.join(map(str, text.encode()))}, 0}};"


def main(page: Path, *assets: Path) -> None:
    texts = {path.name: path.read_text(encoding="utf-8") for path in assets}

    def inline(match: re.Match[str]) -> str:
        tag = "script" if match["script"] else "style"
        text = re.sub(r"//# sourceMappingURL=.*", "", texts[match["script"] or match["style"]])
        return f"<{tag}>\n{text}</{tag}>"

    links = r'<script src="(?P<script>.+?)"></script>|<link rel="stylesheet" href="(?P<style>.+?)">'
    before, after = re.sub(links, inline, page.read_text(encoding="utf-8")).split(MARK)
    print(c_array("page_before_report", before))
    print(c_array("page_after_report", after))


main(*map(Path, sys.argv[1:]))
