import http.client
import json
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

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
    expect(page.locator("body")).to_have_attribute("aria-busy", "false", timeout=60_000)
    return int(page.inner_text("#prompt").split()[3].strip("?,"))


def test_answers_by_key_and_name_survive_a_kill_and_label_everything(page, start, tmp_path):
    process, address = start()
    page.goto(address)
    first = settled(page)
    page.keyboard.press("9")
    settled(page)
    page.keyboard.press("Control+z")
    assert settled(page) == first
    page.keyboard.press("Escape")
    assert settled(page) != first
    names = ["0", "1", NASTY]
    for _ in range(9):
        name = names[settled(page) % 3]
        page.keyboard.press(name) if name != NASTY else (
            page.fill("#name", name),
            page.keyboard.press("Enter"),
        )
    settled(page)
    process.kill()
    process.wait()

    process, address = start()
    page.goto(address)
    settled(page)
    assert sorted(page.locator("#classes h3").all_inner_texts()) == [
        f"{name}: 30" for name in names
    ]
    page.locator("#classes button").first.click()
    corrected = settled(page)
    page.keyboard.press("7")
    settled(page)
    page.click("#finish")
    assert process.wait(60) == 0
    labels = pl.read_csv(tmp_path / "out/labels.csv")
    assert labels.row(corrected)[1:] == ("7", 1, "answered")
    assert (labels["source"] == "answered").sum() == 10


@pytest.mark.parametrize(
    ("file", "selector"), [("pile.npy", "img[alt='its centre']"), ("table.csv", "tr.asked")]
)
def test_centres_and_rows_are_shown_and_ctrl_c_writes_the_results(
    page, start, write, tmp_path, file, selector
):
    write(f"name,x\n{NASTY},1\nb,2\nc,9\nd,8\n")
    process, address = start(file, "--method", "centres", "-k", "2")
    page.goto(address)
    settled(page)
    assert page.locator(selector).count() == 1
    page.keyboard.press("1")
    settled(page)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
    assert (tmp_path / "out/report.html").exists()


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
    assert status(f"/out/answers.jsonl?{address.query}") == 404
    for bad in (
        "[1",
        json.dumps({"row": 90, "label": "a"}),
        json.dumps({"row": 0, "label": None}),
        " " * 20_000,
    ):
        assert status(answer, bad) == 400
    assert not (tmp_path / "out/answers.jsonl").exists()
    assert status(answer, good) == 200
