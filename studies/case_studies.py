"""Run the case studies of the docs, and write their output and their pictures afresh.

python -m studies.case_studies
"""

import contextlib
import io
import re
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "docs" / "cases"
#: A block of code, and any block of its output that follows at once.
BLOCK = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def with_fresh_output(text: str) -> str:
    """Run a page's code, and put what each block prints after it. Pictures go to the cwd."""
    namespace = {"__name__": "__main__"}

    def run(block: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block[2], namespace)
        lines = [line.rstrip() for line in printed.getvalue().splitlines()]
        shown = "\n".join(line for line in lines if not re.match(r"(Name: .*, )?dtype:", line))
        return f"{block[1]}\n```text\n{shown}\n```\n" if shown else block[1]

    return BLOCK.sub(run, text)


if __name__ == "__main__":
    with contextlib.chdir(FOLDER):
        for page in sorted(FOLDER.glob("*.md")):
            page.write_text(with_fresh_output(page.read_text("utf-8")), "utf-8")
