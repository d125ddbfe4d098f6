"""Small edits to an XML tree."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement


def find_or_create(element: Element, path: str) -> Element:
    """Return the element at a path such as `axis/limit`, and create it if it is not there."""
    for tag in path.split("/"):
        found = element.find(tag)
        element = SubElement(element, tag) if found is None else found
    return element


def put(element: Element, path: str, value: object) -> None:
    """Set the text of the element at `path`, and create it if it is not there."""
    find_or_create(element, path).text = str(value)


def remove(element: Element, path: str) -> None:
    """Remove every element at `path`."""
    for parent in element.findall(f"{path}/.."):
        for child in parent.findall(path.rpartition("/")[2]):
            parent.remove(child)
