import polars as pl
import pytest

import covey
from covey.runtime.wording import number, percent

NASTY = '</script><img src=x onerror="window.ran=1">\''


@pytest.fixture
def table():
    X, labels, _ = covey.make_blobs(90, 3, 3)
    return pl.DataFrame(X, schema=[NASTY, "b", "c"]).with_columns(
        kind=pl.Series([f"{NASTY}{i}" for i in labels])
    )


@pytest.mark.parametrize(
    "job", [covey.run_cluster, lambda table: covey.run_describe(table, "kind")]
)
def test_a_files_text_stays_text_and_the_page_fits_a_phone(page, table, job, tmp_path):
    job(table).save(tmp_path)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    assert NASTY in page.inner_text("main")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_3d_view_turns(page, table, tmp_path):
    covey.run_cluster(table, 3).save(tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    before = page.evaluate("document.querySelector('canvas').toDataURL()")
    page.press("canvas", "ArrowRight")
    assert page.evaluate("document.querySelector('canvas').toDataURL()") != before


def test_numbers_are_written_for_people():
    values = [0, 1500, 123456.7, -0.012345, 2.5e-9, None]
    assert [number(value) for value in values] == [
        "0",
        "1500",
        "123,457",
        "-0.01235",
        "2.5e-09",
        "",
    ]
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == [
        "0%",
        "<1%",
        "50%",
        ">99%",
        "100%",
    ]
