"""Read a std_msgs/Bool topic together with the identity of each message's publisher.

Every message has its publisher's id, but rclpy drops it: Humble's callbacks get no message info, and Jazzy's
get only times and sequence numbers. So the messages are taken with `rcl_take`, the C call that rclpy makes too.
"""

from __future__ import annotations

import ctypes
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.qos import QoSProfile
from rclpy.type_support import check_is_valid_msg_type
from rclpy.utilities import get_rmw_implementation_identifier

from sim2real_ros.control.buttons import UNKNOWN_PUBLISHER, Message
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.graph import message_class

ID_SIZE = 16  # bytes. Humble pads the id to 24.
_TAKEN = 0  # RCL_RET_OK
_NOTHING_TO_TAKE = 401  # RCL_RET_SUBSCRIPTION_TAKE_FAILED

_rcl = ctypes.CDLL(rclpy_implementation.__file__)  # finds the symbols of the very librcl that rclpy loaded
_rcl.rcl_take.argtypes = [ctypes.c_void_p] * 4  # subscription, message, message info, allocation


class _MessageInfo(ctypes.Structure):
    """rmw_message_info_t of rmw/types.h, which starts like this from Humble on."""

    _fields_ = (
        ("source_timestamp", ctypes.c_int64),
        ("received_timestamp", ctypes.c_int64),
        ("publication_sequence_number", ctypes.c_uint64),
        ("reception_sequence_number", ctypes.c_uint64),
        ("implementation_identifier", ctypes.c_void_p),
        ("publisher_gid", ctypes.c_uint8 * ID_SIZE),
        ("room_for_the_rest", ctypes.c_uint8 * 256),
    )


def graph_lists_message_ids() -> bool:
    """Return whether the graph knows a publisher by the id in its messages.

    Fast DDS does. Cyclone DDS puts a local handle in the messages.
    """
    return bool(get_rmw_implementation_identifier().startswith("rmw_fastrtps"))


class BoolReader:
    """A subscription that no executor knows of. Its messages wait until `take` is called."""

    def __init__(self, node: Any, topic: str, qos: QoSProfile) -> None:
        kind = message_class(names.BOOL)
        check_is_valid_msg_type(kind)  # loads its type support
        with node.handle:
            self._handle = rclpy_implementation.Subscription(
                node.handle, kind, topic, qos.get_c_qos_profile()
            )
        self._depth = qos.depth
        self._value = ctypes.c_bool()  # all that the C struct of a Bool holds
        self._info = _MessageInfo()
        self._arguments = (self._handle.pointer, ctypes.byref(self._value), ctypes.byref(self._info), None)

    def take(self) -> list[Message]:
        """Return the messages that have arrived since the last call, oldest first."""
        messages: list[Message] = []
        with self._handle:
            for _ in range(self._depth):
                result = _rcl.rcl_take(*self._arguments)
                if result == _NOTHING_TO_TAKE:
                    break
                if result != _TAKEN:  # bytes that are no Bool
                    _rcl.rcutils_reset_error()
                    continue
                gid = bytes(self._info.publisher_gid)
                publisher = gid if any(gid) else UNKNOWN_PUBLISHER
                messages.append(Message(publisher, self._info.source_timestamp, self._value.value))
        return messages

    def close(self) -> None:
        """End the subscription, which the node cannot do for us."""
        self._handle.destroy_when_not_in_use()
