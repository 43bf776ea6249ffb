"""Tables such as users bring."""

import numpy as np
import pandas as pd


def churn(rows=1200, seed=0):
    """An identifier, a date, two text columns, and one column with a far wider range than the rest."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "number": 10_000 + rng.permutation(rows),
            "joined": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "plan": rng.choice(["basic", "plus", "pro"], rows),
            "region": rng.choice(list("NESW"), rows),
            "income": rng.normal(4e4, 9e3, rows).round(),
            "calls": rng.poisson(2, rows),
        }
    )
    odds = np.exp(-4.5 + 1.5 * (frame.calls - 2) + 2 * (frame.plan == "basic") - (frame.income - 4e4) / 5e3)
    return frame.assign(left=np.where(rng.random(rows) < odds / (1 + odds), "yes", "no"))
