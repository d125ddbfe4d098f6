"""What the shipped SROS 2 policy allows, and what a node does."""

from fnmatch import fnmatchcase
from xml.etree import ElementTree

from support.paths import ROOT


def allows(enclave, act, name, node=""):
    root = ElementTree.parse(ROOT / "config/sros2_policy.xml")
    rules = root.findall(f".//enclave[@path='{enclave}']//*[@{act}='ALLOW']/*")
    return any(fnmatchcase(name, "/" + rule.text.replace("~", node).lstrip("/")) for rule in rules)


def acts_of(name, namespace, seen_by):
    """Every topic and service that the graph lists for a node, as the act and the name."""
    listings = {
        "publish": seen_by.get_publisher_names_and_types_by_node,
        "subscribe": seen_by.get_subscriber_names_and_types_by_node,
        "reply": seen_by.get_service_names_and_types_by_node,
        "request": seen_by.get_client_names_and_types_by_node,
    }
    return {(act, used) for act, listing in listings.items() for used, _ in listing(name, namespace)}
