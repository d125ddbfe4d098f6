"""Fast DDS settings with which a camera's frames get through.

A sender's shared memory holds 512 KB by default, so it can lose parts of any larger message. A process of ours
sends through a larger one. It cannot change a camera's driver, so it has the frames sent by UDP instead.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import quoteattr

from sim2real_ros.nodes.process import ros_arguments

SEGMENT_SIZE = 16 << 20  # bytes of shared memory
SOCKET_BUFFER = 8 << 20  # bytes. Linux grants at most net.core.rmem_max
_PROFILE_VARIABLES = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
)  # to Jazzy, and after
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_PROFILES = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
<transport_descriptors>
  <transport_descriptor>
    <transport_id>large_shm</transport_id><type>SHM</type><segment_size>{segment}</segment_size>
  </transport_descriptor>
  <transport_descriptor>
    <transport_id>large_udp</transport_id><type>UDPv4</type><receiveBufferSize>{buffer}</receiveBufferSize>
    {interfaces}
  </transport_descriptor>
</transport_descriptors>
<participant profile_name="large_messages" is_default_profile="true"><rtps>
  <userTransports><transport_id>large_shm</transport_id><transport_id>large_udp</transport_id></userTransports>
  <useBuiltinTransports>false</useBuiltinTransports>
</rtps></participant>
{readers}
</profiles>"""
# ROS adds its own confined transport beside ours, so ours must be confined too.
_LOOPBACK = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
# ROS gives a subscription the profile that is named after its topic.
_READER = """<data_reader profile_name={name}>
  <unicastLocatorList><locator><udpv4/></locator></unicastLocatorList>
</data_reader>"""


@contextlib.contextmanager
def large_messages(
    topics: Collection[str], namespace: str = "", ros_args: Sequence[str] = ()
) -> Iterator[None]:
    """Have a `Graph` that is made within this block carry frames, and receive them on `topics`.

    It must be the process's first, since Fast DDS reads its profiles once. With no topics, or where the user
    has configured Fast DDS, nothing changes.
    """
    if not topics or _user_has_configured():
        yield
        return
    readers = [_READER.format(name=quoteattr(name)) for name in _full_names(topics, namespace, ros_args)]
    interfaces = _LOOPBACK if os.environ.get("ROS_LOCALHOST_ONLY") == "1" else ""
    profiles = _PROFILES.format(
        segment=SEGMENT_SIZE, buffer=SOCKET_BUFFER, interfaces=interfaces, readers="\n".join(readers)
    )
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        file.write(profiles)
        file.flush()
        os.environ.update(dict.fromkeys(_PROFILE_VARIABLES, file.name))
        try:
            yield
        finally:
            for variable in _PROFILE_VARIABLES:
                del os.environ[variable]


def _user_has_configured() -> bool:
    has_variable = any(os.environ.get(name) for name in (*_PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
    return has_variable or any(Path(name).exists() for name in _DEFAULT_FILES)


def _full_names(topics: Collection[str], namespace: str, ros_args: Sequence[str]) -> set[str]:
    """Return the names that the topics have on the graph. No node can be asked, since there is none yet."""
    prefix = "/" + ros_arguments.namespace(ros_args, namespace).strip("/")

    def expanded(name: str) -> str:
        return name if name.startswith("/") else f"{prefix.rstrip('/')}/{name}"

    names = set(map(expanded, topics))
    remapped = {
        expanded(rule.target) for rule in ros_arguments.rules(ros_args) if expanded(rule.source) in names
    }
    return names | remapped
