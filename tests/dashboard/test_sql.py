"""What the page SQL shows."""

import pytest

from tests.conftest import page
from tests.dashboard.reading import read


@pytest.mark.parametrize(
    ("query", "headline", "detail"),
    [
        ("SELEC 1 FORM", "The query has a syntax error.", "syntax error at or near"),
        ("FROM entires", "The query names a table or a function that does not exist.", "entires"),
        ("SELECT colour FROM entries", "The query uses a column that does not exist, or uses one wrongly.", "colour"),
        ("DROP TABLE entries", "The query was refused or stopped.", "only reads"),
    ],
)
def test_a_failed_query_says_what_is_wrong(query, headline, detail):
    app = page("sql", q=query)
    assert (app.error[0].value, read(app).verdict) == (headline, "")
    assert detail in app.code[0].value


def test_an_empty_result_is_no_error():
    app = page("sql", q="FROM entries WHERE false")
    assert (len(app.error), read(app).verdict) == (0, "The query ran, and no row matches it.")


def test_the_queried_table_is_described_beside_the_query():
    assert page("sql", q="SELECT count(*) FROM versions").selectbox("table").value == "versions"
    app = page("sql")
    assert app.selectbox("table").value == "parameter_values" and read(app).row("precision") != [""]
