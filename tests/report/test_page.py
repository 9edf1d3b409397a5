import json

import numpy as np
import polars as pl
import pytest
from browser import fits_the_screen
from playwright.sync_api import expect

import covey
from covey.report.charts import Plot
from covey.runtime.wording import number, percent

NASTY = '</script><img src=x onerror="window.ran=1">\''


@pytest.fixture
def table():
    X, labels, _ = covey.make_blobs(90, 3, 3)
    return pl.DataFrame(X, schema=[NASTY, "b", "c"]).with_columns(
        kind=pl.Series([f"{NASTY}{i}" for i in labels]),
        name=pl.Series([f"p{row}" for row in range(90)]),
    )


def show(page, result, folder):
    result.save(folder, force=True)
    page.goto((folder / "report.html").as_uri())
    assert fits_the_screen(page)


def touch_a_dot(page):
    """Tap or click the first dot of the first chart that has any."""
    dots = page.locator("path[data-rows]").first
    page.locator(".chart:has(path[data-rows])").first.scroll_into_view_if_needed()
    start = "path.getPointAtLength(0).matrixTransform(path.getScreenCTM())"
    x, y = dots.evaluate(f"path => [{start}.x, {start}.y]")
    row = json.loads(dots.get_attribute("data-rows"))[0]
    if page.viewport_size["width"] < 500:
        page.touchscreen.tap(x, y)
    else:
        page.mouse.move(x, y)
        expect(page.locator("#tip h3")).to_have_text(f"Row {row}")
        page.mouse.click(x, y)
    expect(page.locator("dialog h3")).to_have_text(f"Row {row}")
    return row


def column(page, name):
    place = page.locator("dialog th").all_inner_texts().index(name) + 1
    return page.locator(f"dialog td:nth-child({place})").all_inner_texts()


def test_a_dot_and_a_cluster_lead_to_their_rows_and_text_stays_text(page, table, tmp_path):
    result = covey.run_cluster(table, 3)
    show(page, result, tmp_path)
    assert NASTY in page.inner_text("main")
    row = touch_a_dot(page)
    assert {f"p{row}", table[row, "kind"]} <= set(page.locator("dialog dd").all_inner_texts())
    page.keyboard.press("Escape")

    page.locator("article button").first.click()
    written = pl.read_csv(tmp_path / "labels.csv").filter(cluster=0).sort("distance")
    listed = dict(zip(column(page, "row"), column(page, "how typical"), strict=True))
    assert sorted(map(int, listed)) == sorted(written["row"])
    assert [listed[str(written[end, "row"])] for end in (0, -1)] == ["typical", "odd"]
    page.locator("dialog th button").get_by_text("b", exact=True).click()
    assert list(map(int, column(page, "row"))) == written.sort("b")["row"].to_list()
    page.fill("dialog input", written[-1, "name"].upper())
    assert written[-1, "name"] in column(page, "name")
    assert len(column(page, "name")) < 12
    page.get_by_text("Close", exact=True).click()

    before = page.evaluate("document.querySelector('canvas').toDataURL()")
    page.press("canvas", "ArrowRight")
    assert page.evaluate("document.querySelector('canvas').toDataURL()") != before
    show(page, covey.run_describe(table, "kind"), tmp_path)
    touch_a_dot(page)
    assert page.locator("img").count() == 0


def test_mistakes_lead_to_their_rows(page, table, tmp_path):
    noisy = table.with_columns(kind=pl.col("kind").shuffle(0), y=pl.col("b") ** 3)
    show(page, covey.run_classify(noisy, target="kind", k=1), tmp_path / "classes")
    commonest = page.locator("h2:text('What is taken for what') + section tbody tr").first
    actual, predicted, count, _ = commonest.locator("td").all_inner_texts()
    wrong = pl.read_csv(tmp_path / "classes/predictions.csv").filter(
        pl.col("actual") != pl.col("predicted")
    )
    assert int(count) == wrong.group_by("actual", "predicted").len()["len"].max()
    commonest.locator("button").click()
    expected = wrong.filter(actual=actual, predicted=predicted)["row"]
    assert sorted(map(int, column(page, "row"))) == expected.to_list()

    show(page, covey.run_regress(noisy, target="y", columns="b"), tmp_path / "fit")
    worst = pl.read_csv(tmp_path / "fit/predictions.csv").sort(
        (pl.col("y") - pl.col("predicted")).abs()
    )
    assert page.locator("h2:text('The worst rows') + section td").first.inner_text() == str(
        worst[-1, "row"]
    )
    touch_a_dot(page)


def test_a_map_comes_first_for_wide_rows_and_a_dot_shows_its_picture(page, tmp_path):
    rng = np.random.default_rng(0)
    pictures = 200 * np.eye(36)[np.arange(400) % 20] + rng.integers(40, size=(400, 36))
    pictures = pictures.astype(np.uint8).reshape(-1, 6, 6)
    show(page, covey.run_cluster(pictures, 20), tmp_path)
    assert page.locator(".chart figcaption").first.inner_text().startswith("A map")
    row = touch_a_dot(page)
    read = "c => [...c.getContext('2d').getImageData(0, 0, 6, 6).data].filter((_, i) => i % 4 == 0)"
    page.wait_for_function(f"({read})(document.querySelector('dialog canvas')).some(Boolean)")
    assert page.locator("dialog canvas").evaluate(read) == pictures[row].ravel().tolist()


def test_a_large_file_gives_a_small_page_that_names_the_file_with_every_row():
    rng, count = np.random.default_rng(0), 30_000
    texts = {f"note{i}": [f"{'é<' * 150}{row}" for row in range(count)] for i in range(3)}
    table = pl.DataFrame(rng.normal(size=(count, 8))).with_columns(**pl.DataFrame(texts).to_dict())
    html = covey.run_cluster(table, 4).report().html
    assert len(html.encode()) < 5_000_000
    assert "of the 30,000 rows is shown; labels.csv has them all" in html


def test_neighbours_are_judged_on_rows_that_were_left_out():
    x = np.random.default_rng(0).uniform(size=(300, 2))
    table = pl.DataFrame(x, ["a", "b"]).with_columns(y=np.sin(6 * x[:, 0]) + (np.arange(300) == 7))
    report = covey.run_regress(table, target="y", method="neighbors").report()
    sections = {section.title: section.parts for section in report.sections}
    row, error, *_ = sections["The worst rows"][1].rows[0]
    assert (row, float(error)) == ("7", pytest.approx(-1, abs=0.1))
    assert sections["What counts"][-1].rows[0][0] == "a"


def test_a_flag_and_a_date_describe_a_cluster_in_their_own_terms():
    far = np.arange(200) >= 100
    days = (np.datetime64("2020-01-01") + 366 * far).astype("M8[D]")
    x = np.random.default_rng(0).normal(size=(200, 2)) + 20 * far[:, None]
    table = pl.DataFrame(x).with_columns(member=(np.arange(200) >= 102).astype(int), joined=days)
    html = covey.run_cluster(table, 2).report().html
    assert "member: 98%, against 49% overall" in html
    assert "Late joined: about 2021-01-01" in html


def test_a_rings_text_keeps_off_the_dots():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 3000))
    plot = Plot.over("", ("x", [-3.0, 3]), ("y", [-3.0, 3])).dots(x, y).pin(0, 0, "name")
    (pin,) = plot.pins
    gaps = abs(plot.x.place(x) - pin.x - pin.dx) / 14, abs(plot.y.place(y) - pin.y - pin.dy) / 6
    assert np.maximum(*gaps).min() > 1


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
