"""The README's chart, from the first table in docs/benchmarks.md."""

import re
from pathlib import Path

import numpy as np
from drawing import panels, save

page = (Path(__file__).parents[1] / "docs" / "benchmarks.md").read_text()
names, *ratios = zip(
    *re.findall(r"\| (\S+) \| fastsvm \| \S+ \| \*\*(\S+)x\*\* \| \S+ \| \*\*(\S+)x", page)[:12], strict=True
)
axes = panels(2, 4.2, 3.1)
for ax, step, values in zip(axes, ("fit", "predict"), np.array(ratios, float), strict=True):
    ax.bar_label(ax.barh(names, values), fmt="%.1f", padding=2, fontsize="small")
    ax.set_title(f"{step}: times as fast as the fastest peer", fontsize="medium")
    ax.set(xlim=(0, 1.12 * values.max()), xticks=[])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.invert_yaxis()
assert len(names) == 12
save(axes, "speed_chart")
