"""Small edits to an XML tree."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement


def reach(element: Element, path: str) -> Element:
    """The element at a path such as `axis/limit`, made if it is not there."""
    for tag in path.split("/"):
        found = element.find(tag)
        element = SubElement(element, tag) if found is None else found
    return element


def put(element: Element, path: str, value: object) -> None:
    reach(element, path).text = str(value)


def remove(element: Element, path: str) -> None:
    for parent in element.findall(f"{path}/.."):
        for child in parent.findall(path.rpartition("/")[2]):
            parent.remove(child)
