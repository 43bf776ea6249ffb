"""Test score against size, from a table in docs/benchmarks.md."""

from pathlib import Path

from drawing import panels, save

page = (Path(__file__).parents[1] / "docs" / "benchmarks.md").read_text()
table = page.partition("<!-- measured: sizes -->")[2].partition("<!-- end -->")[0]
heading, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if "|" in line)
names = list(dict.fromkeys(row[0] for row in rows))
axes = panels(len(names), 3.4, 3.1)
for ax, name in zip(axes, names, strict=True):
    *few, exact = (row for row in rows if row[0] == name)
    sizes = [int(row[1]) for row in few]
    for column, marker in ((3, "o"), (4, "s"), (5, "^")):
        ax.semilogx(sizes, [float(row[column]) for row in few], marker=marker, markersize=4, label=heading[column])
    best = float(exact[2])
    ax.axhline(best, color="gray", linestyle="dotted", linewidth=1)
    ax.plot(int(exact[1]), best, "k*", markersize=10, label="exact")
    ax.set(title=name, xlabel="vectors", ylabel="R²" if name == "diamonds" else "accuracy")
    ax.set_ylim(best - 0.015, best + 0.002)
axes[0].legend(loc="lower right")
save(axes, "few_vectors")
