"""The whole distribution of the everyday jobs, from their table in docs/benchmarks.md."""

import re
from pathlib import Path

from drawing import panels, save

page = (Path(__file__).parents[1] / "docs" / "benchmarks.md").read_text()
found = re.findall(r"^\| ([a-z]\S+) \| \S+ \| \S+ \| ([\d.]+)x \| ([\d.]+)x \|", page, re.MULTILINE)
ratios, alone, names = zip(*sorted((float(both), float(one), name) for name, both, one in found), strict=True)
(ax,) = axes = panels(1, 7, 8.5)
ax.plot(ratios, names, "o", label="two cores")
ax.plot(alone, names, "|", label="n_jobs=1")
ax.axvline(1, color="grey")
ax.set(xscale="log", xlabel="times as fast as scikit-learn", ylim=(-1, len(names)))
ax.xaxis.set_major_formatter("{x:g}")
ax.tick_params(axis="y", labelsize="small")
ax.grid(axis="y", alpha=0.3)
ax.legend(loc="lower right")
assert len(names) == 51
save(axes, "everyday_chart")
