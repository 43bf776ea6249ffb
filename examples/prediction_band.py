"""A band that should hold eight penguins in ten: their mass, by the length of their flippers."""

import numpy as np
from data import penguins
from drawing import panels, save

from fastsvm import QuantileSVR

measures = penguins()[0]
flippers, kilograms = measures[:, [2]], measures[:, 3] / 1000
model = QuantileSVR(quantile=[0.1, 0.5, 0.9], C=2, gamma=0.002).fit(flippers[::2], kilograms[::2])
low, _, high = model.predict(flippers[1::2]).T
held = np.mean((low <= kilograms[1::2]) & (kilograms[1::2] <= high))

(ax,) = axes = panels(1, 6, 3.6)
lengths = np.linspace(flippers.min(), flippers.max(), 200)
low, median, high = model.predict(lengths[:, None]).T
ax.fill_between(lengths, low, high, color="C1", alpha=0.25, linewidth=0, label="10% to 90%")
ax.plot(lengths, median, color="C1", label="median")
ax.scatter(flippers[1::2], kilograms[1::2], s=12, label=f"unseen penguins, {held:.0%} inside")
ax.set(xlabel="flipper length (mm)", ylabel="mass (kg)")
ax.legend(frameon=False)
save(axes, "prediction_band")
