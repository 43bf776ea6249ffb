"""The real data of the examples, which README.md here credits."""

from pathlib import Path

import numpy as np

from fastsvm.io import read_table

MEASURES = ["Culmen Length (mm)", "Culmen Depth (mm)", "Flipper Length (mm)", "Body Mass (g)"]


def letters() -> tuple[np.ndarray, np.ndarray]:
    """Sixteen counts from 0 to 15 for each."""
    return tuple(read_table(Path(__file__).with_name("letter.csv.gz"), "letter"))


def penguins() -> tuple[np.ndarray, np.ndarray]:
    """The four measures and the species, of those that were measured."""
    path = Path(__file__).with_name("penguins.csv")
    table = np.loadtxt(path, str, delimiter=",", quotechar='"', skiprows=1, usecols=(9, 10, 11, 12, 2))
    table = table[(table != "NA").all(axis=1)]
    return table[:, :4].astype(float), np.array([name.split()[0] for name in table[:, 4]])


def standardised(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)
