"""MkDocs hooks for the README, links to other files of the repository, and numbered headings."""

from __future__ import annotations

import logging
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

LINK_UPWARD = re.compile(r"\[(?P<text>[^\]]*)\]\((?P<target>\.\./[^)#]*)[^)]*\)")
RELATIVE_LINK_START = re.compile(r"\]\((?![a-z]+:|#)")
NUMBERED_HEADING = re.compile(r'<h\d id="(?P<id>\d[^"]*)">')
LINK_TO_NUMBERED_HEADING = re.compile(r'href="#(?=\d)')

log = logging.getLogger("mkdocs.hooks")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the README to the site as overview.md, so that its links are checked like any page's."""
    readme = Path(config.docs_dir).with_name("README.md").read_text(encoding="utf-8")
    seen_from_docs = RELATIVE_LINK_START.sub("](../", readme).replace("](../docs/", "](")
    files.append(File.generated(config, "overview.md", content=seen_from_docs))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Replace each link that leaves docs/ with its text, since the site does not hold the file."""
    docs = Path(config.docs_dir).resolve()
    folder = (docs / page.file.src_uri).parent

    def unlink(link: re.Match[str]) -> str:
        target = (folder / link["target"]).resolve()
        if target.is_relative_to(docs):
            return link[0]
        if not target.exists():
            log.warning("%s links to %s, which does not exist.", page.file.src_uri, link["target"])
        return link["text"]

    return LINK_UPWARD.sub(unlink, markdown)


def on_post_page(output: str, page: Page, config: MkDocsConfig) -> str:
    """Give each numbered heading a second id that begins with a letter, and link the page's sidebar to that.

    The theme's script fails on a sidebar link such as #1-install, which leaves the page's tables unstyled.
    """
    output = NUMBERED_HEADING.sub(r'\g<0><span id="step-\g<id>"></span>', output)
    return LINK_TO_NUMBERED_HEADING.sub('href="#step-', output)
