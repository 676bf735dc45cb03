"""Run the vignettes, and write each one's page: python vignettes/render.py [folder]

A vignette is a script in cells. Those that start with "# %% [markdown]" hold prose.
"""

import contextlib
import io
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

SCRIPTS = sorted(Path(__file__).parent.glob("[0-9]*.py"))


def render(script, folder):
    """Write the page and its figures to `folder`, and return the page."""
    parts, scope, figures = [], {"__name__": "vignette"}, 0
    cells = re.split(r"^# %%(.*)\n", script.read_text("utf-8"), flags=re.MULTILINE)
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    for kind, cell in zip(cells[1::2], cells[2::2], strict=True):
        if kind:
            parts.append(re.sub(r"^# ?", "", cell, flags=re.MULTILINE).strip())
            continue
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(cell, script, "exec"), scope)
        parts.append(f"```python\n{cell.strip()}\n```")
        if printed.getvalue():
            parts.append(f"```text\n{printed.getvalue().rstrip()}\n```")
        for number in plt.get_fignums():
            figures += 1
            name = f"figures/{script.stem}_{figures}.png"
            plt.figure(number).savefig(folder / name, dpi=100)
            parts.append(f"![Figure {figures}]({name})")
        plt.close("all")
    parts.append(f"This page is made from [{script.name}]({script.name}) by `render.py`.")
    page = "\n\n".join(parts) + "\n"
    (folder / f"{script.stem}.md").write_text(page, "utf-8")
    return page


if __name__ == "__main__":
    plt.switch_backend("Agg")
    for path in SCRIPTS:
        render(path, Path(sys.argv[1]) if sys.argv[1:] else path.parent)
