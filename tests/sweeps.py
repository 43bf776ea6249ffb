"""Marks for the cases of a parametrized test that only the long run takes."""

import pytest


def long(*values):
    """One such case."""
    return pytest.param(*values, marks=pytest.mark.long)


def sweep(cases, quick):
    """All the cases, with those that are not in `quick` marked as long. A case of several values is a tuple."""
    cases = list(cases)
    quick = list(quick)
    assert all(case in cases for case in quick)
    marked = []
    for case in cases:
        values = _as_tuple(case)
        marked.append(pytest.param(*values) if case in quick else long(*values))
    return marked


def in_turn(subjects, settings):
    """Each subject in every setting. The quick run takes each subject once, and the settings in turn."""
    settings = list(settings)
    marked = []
    for number, subject in enumerate(subjects):
        for place, setting in enumerate(settings):
            values = _as_tuple(subject) + _as_tuple(setting)
            is_quick = place == number % len(settings)
            marked.append(pytest.param(*values) if is_quick else long(*values))
    return marked


def _as_tuple(case):
    return case if isinstance(case, tuple) else (case,)
