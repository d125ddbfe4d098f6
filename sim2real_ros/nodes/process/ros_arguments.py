"""What follows `--ros-args` on a command line. ROS itself validates and applies it, and this only reads it.

It imports no ROS, since every command's line is split here.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

START = "--ros-args"
NAMESPACE = "__ns"
NODE_NAMES = ("__node", "__name")
_END = "--"
_REMAP_FLAGS = ("-r", "--remap")
_RULE = re.compile(r"(?:(?P<node>\w+):(?!//))?(?:ros(?:topic|service)://)?(?P<source>[^:]+):=(?P<target>.*)")


@dataclass(frozen=True)
class Rule:
    """One remapping rule, `[node:]source:=target`."""

    text: str
    node: str  # the only node that it applies to, or '' for all
    source: str
    target: str

    @property
    def renames_node(self) -> bool:
        """Return whether it changes a node's name."""
        return self.source in NODE_NAMES

    @property
    def is_for_topic(self) -> bool:
        """Return whether it changes the name of a topic or a service."""
        return self.source != NAMESPACE and not self.renames_node

    def applies_to(self, node: str) -> bool:
        """Return whether a node of that name follows the rule."""
        return self.node in ("", node)


def split(words: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Return a command's own words, and ROS's. As in rcl, ROS's run from each `--ros-args` to `--` or the end.

    ROS's are returned behind one `--ros-args`, or are empty if there are none.
    """
    own: list[str] = []
    for_ros: list[str] = []
    current = own
    for word in words:
        if word == START:
            current = for_ros
        elif word == _END and current is for_ros:
            current = own
        else:
            current.append(word)
    return own, (START, *for_ros) if for_ros else ()


def rules(ros_args: Sequence[str]) -> list[Rule]:
    """Return the remapping rules, in order. A malformed one is left out, for ROS to refuse."""
    found = []
    for flag, value in itertools.pairwise(ros_args):
        match = _RULE.fullmatch(value)
        if flag in _REMAP_FLAGS and match:
            found.append(Rule(value, match["node"] or "", match["source"], match["target"]))
    return found


def namespace(ros_args: Sequence[str], default: str, node: str = "") -> str:
    """Return the namespace that `node` ends up in: that of the first `__ns` rule for it, or else `default`."""
    for rule in rules(ros_args):
        if rule.source == NAMESPACE and rule.applies_to(node):
            return rule.target
    return default
