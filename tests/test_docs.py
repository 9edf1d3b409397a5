import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    )
}


@pytest.mark.parametrize("block", CODE)
def test_the_docs_code_runs_and_uses_covey(block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(CODE[block], names := {})
    assert "covey" in names


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("page", ["api.md", "options.md"])
def test_the_references_are_current(page):
    made = runpy.run_path(ROOT / "docs/make_reference.py")["PAGES"][page]()
    assert (ROOT / "docs" / page).read_text("utf-8") == made, "Run docs/make_reference.py"
