"""Prints the rates that the micro-benchmarks work out, below their times."""

from __future__ import annotations

from typing import Any


def pytest_terminal_summary(terminalreporter: Any) -> None:
    terminalreporter.section("rates")
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.head_line:36}{value:10.3g} {name}")
