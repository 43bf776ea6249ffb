"""Estimators in a notebook."""

import pytest
import sklearn
from bs4 import BeautifulSoup
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastsvm import SVC, SVCCV, SVRCV
from tests.problems import FAMILY, OTHERS, blobs, task

HOSTILE = "</td></table><script>alert(1)</script><img src=x onerror=alert(2)>&amp;"


def cells(html):
    rows = BeautifulSoup(html, "html.parser").select(".fastsvm-part tr")
    return {row.td.text: row("td")[1].text for row in rows}


@pytest.mark.parametrize("kind", [*FAMILY, *OTHERS, SVCCV, SVRCV])
def test_parameters_and_the_report(kind):
    assert cells(kind()._repr_html_()).keys() == kind().get_params().keys()
    model = kind().fit(*task(kind))
    shown = cells(model._repr_html_())
    assert shown["features"] == "5"
    assert shown["status"].startswith(getattr(model, "best_estimator_", model).report_[0].status)


def test_what_stands_out():
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=3, max_iter=2).fit(*blobs(classes=3))
    marked = BeautifulSoup(model._repr_html_(), "html.parser").select("tr.marked")
    assert [row.td.text for row in marked] == ["C", "max_iter", "status"]
    assert marked[-1].text.endswith("in 3 of 3 problems")


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(StandardScaler(), model)])
def test_text_stays_text(wrap):
    X, y = blobs()
    model = SVC(class_weight={HOSTILE: 2}).fit(X, [HOSTILE if label else "b" for label in y])
    html = wrap(model.set_params(kernel=HOSTILE))._repr_html_()
    assert cells(html)["kernel"] == repr(HOSTILE)
    assert "<img" not in html
    assert "<script>alert" not in html


def test_inside_a_search():
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [2, 3]}).fit(*blobs())
    assert cells(search._repr_html_())["status"] == "converged"


def test_scikit_learns_setting_turns_it_off():
    with sklearn.config_context(display="text"):
        assert SVC()._repr_html_() is None
