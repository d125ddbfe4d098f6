"""The manual's lists of pages and files, and the build that checks its links."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "sim2real_ros"
ARCHITECTURE = ROOT / "docs/explanation/architecture.md"


@pytest.mark.parametrize("contents", ["README.md", "docs/index.md"])
def test_each_table_of_contents_links_to_every_page(contents):
    text = (ROOT / contents).read_text()
    pages = [str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/*/*.md")]
    assert [page for page in pages if f"{page})" not in text] == []


def test_the_architecture_shows_every_package_and_no_other():
    shown = re.findall(r"^[├└]── (\w+)/", ARCHITECTURE.read_text(), re.MULTILINE)
    assert sorted(shown) == sorted(file.parent.name for file in PACKAGE.glob("*/__init__.py"))


def build_site(folder, readme, index):
    """Build a site of two pages with the project's settings, and return the finished process."""
    settings, _, _ = (ROOT / "mkdocs.yml").read_text().partition("\nnav:")
    (folder / "mkdocs.yml").write_text(settings)
    (folder / "tools").mkdir()
    shutil.copy(ROOT / "tools/site_hooks.py", folder / "tools")
    (folder / "LICENSE").touch()
    (folder / "README.md").write_text(readme)
    (folder / "docs").mkdir()
    (folder / "docs/index.md").write_text(f"# Contents\n\n{index}")
    command = [sys.executable, "-m", "mkdocs", "build"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_link_to_a_file_outside_the_manual_becomes_plain_text_on_the_site(tmp_path):
    built = build_site(tmp_path, "[a](docs/index.md#contents), [b](LICENSE)", "See [the terms](../LICENSE).")
    assert built.returncode == 0, built.stderr
    assert "See the terms." in (tmp_path / "site/index.html").read_text()


def test_each_kind_of_broken_link_fails_the_build(tmp_path):
    readme = "[a](docs/no-page.md), [b](docs/index.md#no-heading), [c](no-file.txt)"
    built = build_site(tmp_path, readme, "[d](../config/gone.yaml)")
    assert built.returncode != 0
    for target in ("no-page.md", "#no-heading", "no-file.txt", "gone.yaml"):
        assert target in built.stderr


def test_the_sidebar_reaches_a_numbered_heading_by_an_id_that_begins_with_a_letter(tmp_path):
    built = build_site(tmp_path, "[a](docs/index.md#1-install)", "## 1. Install")
    assert built.returncode == 0, built.stderr
    page = (tmp_path / "site/index.html").read_text()
    assert '<h2 id="1-install"><span id="step-1-install">' in page
    assert 'href="#step-1-install"' in page
    assert 'href="#1-install"' not in page
