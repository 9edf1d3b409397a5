import http.client
import json
import re
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
from browser import fits_the_screen
from PIL import Image
from playwright.sync_api import expect

import covey

NASTY = "<img src=x onerror=alert(1)>"


@pytest.fixture
def start(tmp_path):
    """Start the page on three kinds of stripes, and give its process and address."""
    rng, running = np.random.default_rng(0), []
    stripes = np.indices((12, 12))
    stripes = np.array([*stripes, stripes.sum(axis=0)]) // 3 % 2 * 200
    np.save(
        tmp_path / "pile.npy",
        (stripes[np.arange(90) % 3] + rng.integers(40, size=(90, 12, 12))).astype(np.uint8),
    )

    def start(file="pile.npy", *options):
        command = [
            sys.executable,
            "-m",
            "covey",
            "label",
            file,
            "-o",
            "out",
            "--no-browser",
            *options,
        ]
        running.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True))
        return running[-1], running[-1].stderr.readline().removeprefix("Label at ").strip()

    yield start
    for process in running:
        process.kill()
        process.communicate()


def settled(page):
    """The row that is asked about, once nothing is on its way."""
    expect(page.locator("body")).to_have_attribute("aria-busy", "false", timeout=60_000)
    return int(re.search(r"\d+", page.inner_text("#prompt"))[0])


def enter(page, label):
    row = settled(page)
    page.locator("#name").press_sequentially(label)
    page.keyboard.press("Enter")
    return row


def answers(page):
    settled(page)
    captions = page.locator("#answers figcaption").all_inner_texts()
    return {int(row): label for label, row in (text.split("\n") for text in captions)}


def test_only_what_was_meant_is_saved_and_any_answer_can_be_mended(page, start, tmp_path):
    process, address = start()
    page.goto(address)
    (other := page.context.new_page()).goto(address)
    assert settled(other) == settled(page)
    meant = {enter(page, label): label for label in ("37", "2nd year", NASTY)}
    other.keyboard.press("Escape")
    assert answers(other) == answers(page) == meant
    expect(other.locator("#problem")).to_contain_text("another tab")

    meant[settled(page)] = "37"
    page.locator("#keys button", has_text="37").dblclick(delay=60)
    page.wait_for_timeout(300)
    assert answers(page) == meant

    held = []
    page.route("**/answer?*", lambda route: held.append(route), times=1)
    meant[enter(page, "six")] = "six"
    page.keyboard.type("s")
    held[0].continue_()
    meant[enter(page, "even")] = "seven"
    meant[enter(page, "SEVEN")] = "seven"
    assert answers(page) == meant

    skipped = settled(page)
    page.keyboard.press("Escape")
    page.locator("#skipped button").click()
    assert enter(page, "six") == skipped
    page.locator("#classes summary", has_text="six").click()
    page.get_by_label("New name for six").fill("Seven")
    page.keyboard.press("Enter")
    assert set(answers(page).values()) == {"37", "2nd year", NASTY, "seven"}
    page.click("#undo")
    expect(page.locator("#done")).to_have_text('Undone. 2 rows were "seven", and are now "six".')
    page.click("#redo")
    first = next(iter(meant))
    page.fill("#filter", "37")
    settled(page)
    page.locator(f"#answers img[alt='{first}']").click()
    assert enter(page, "mended") == first
    settled(page)
    assert fits_the_screen(page)

    process.kill()
    process.wait()
    enter(page, "lost")
    expect(page.locator("#problem")).to_contain_text("not running")
    expect(page.locator("#problem")).to_be_in_viewport()
    expect(page.locator("#name")).to_have_value("lost")

    process, address = start()
    page.goto(address)
    settled(page)
    (tmp_path / "out/report.html").mkdir()
    page.click("#finish")
    expect(page.locator("#problem")).to_contain_text("report.html is a folder")
    (tmp_path / "out/report.html").rmdir()
    page.click("#finish")
    expect(page.locator("#headline")).to_contain_text("Wrote labels.csv", timeout=60_000)
    assert process.wait(60) == 0
    labels = pl.read_csv(tmp_path / "out/labels.csv").filter(source="answered")
    merged = {row: label.replace("six", "seven") for row, label in meant.items()}
    assert dict(labels["row", "label"].rows()) == merged | {skipped: "seven", first: "mended"}


def test_a_row_is_shown_whole_among_200_classes_and_ctrl_c_writes(page, start, write, tmp_path):
    prose = f"{NASTY} " + "word " * 200 + "end"
    numbers = np.random.default_rng(0).integers(99, size=(260, 15))
    pl.DataFrame(numbers).with_columns(note=pl.lit(prose)).write_csv(tmp_path / "wide.csv")
    with covey.open_labelling(tmp_path / "wide.csv", tmp_path / "out") as labelling:
        labelling.answer({row: f"class {row}" for row in range(200)})
    process, address = start("wide.csv")
    page.goto(address)
    row = settled(page)
    assert page.locator("#question dd").all_inner_texts() == [*map(str, numbers[row]), prose]
    assert page.locator("#classes summary").count() == 200
    assert fits_the_screen(page)
    page.fill("#name", "ss 199")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    settled(page)
    page.check("#quick")
    page.press("#name", "1")
    settled(page)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    labels = pl.read_csv(tmp_path / "out/labels.csv")
    assert labels[row, "label"] == "class 199"
    assert labels.filter(source="answered", label="class 0").height == 2


def test_a_photo_keeps_its_shape_and_finishing_with_nothing_says_so(page, start, tmp_path):
    (tmp_path / "photos").mkdir()
    for shade in range(4):
        Image.new("RGB", (1500, 500), (60 * shade, 0, 0)).save(tmp_path / f"photos/{shade}.tif")
    process, address = start("photos", "--method", "centres", "-k", "2")
    page.goto(address)
    settled(page)
    assert page.locator("img[alt='its centre']").count() == 1
    expect(page.locator("#question img")).to_have_js_property("naturalHeight", 300)
    page.click("#question img")
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 1500)
    page.keyboard.press("Escape")
    page.click("#finish")
    expect(page.locator("#headline")).to_contain_text("no labels were written")
    assert process.wait(60) == 0
    assert not (tmp_path / "out/answers.jsonl").exists()


def test_the_server_answers_only_its_own_page(start, tmp_path):
    address = urlsplit(start()[1])
    assert address.hostname == "127.0.0.1"

    def status(path, body=None, **headers):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        connection.request("GET" if body is None else "POST", path, body, headers)
        found = connection.getresponse().status
        connection.close()
        return found

    answer, good = f"/answer?{address.query}", json.dumps({"row": 0, "label": "a"})
    assert [status("/"), status("/answer?token=%C3%A9", good)] == [403, 403]
    assert [status(answer, good, Host="example.test"), status(answer, good, Origin="null")] == [
        403,
        403,
    ]
    assert status("/picture/small/0") == 403
    assert [status(f"/picture/small/{row}?{address.query}") for row in (0, 90)] == [200, 404]
    assert status(f"/out/answers.jsonl?{address.query}") == 404
    for bad in (
        "[1",
        json.dumps({"row": 90, "label": "a"}),
        json.dumps({"row": 0, "label": None}),
        json.dumps({"row": 0, "label": "a" * 201}),
    ):
        assert status(answer, bad) == 400
    assert not (tmp_path / "out/answers.jsonl").exists()
    assert status(answer, good) == 200
