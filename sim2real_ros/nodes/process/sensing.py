"""Subscribe to the sensors that a process needs, and feed its state."""

from __future__ import annotations

from collections.abc import Callable, Collection

from sim2real_ros.deployment.loading import Deployment
from sim2real_ros.nodes.process import names
from sim2real_ros.nodes.process.host import Host
from sim2real_ros.robot.sensing import StateAssembler
from sim2real_ros.robot.state import CURRENT, IMU, ODOMETRY, TEMPERATURE, VOLTAGE
from sim2real_ros.wire.sensors import JointStateDecoder, decode_battery, decode_imu, decode_odometry


def subscribe_sensors(
    host: Host,
    deployment: Deployment,
    sources: Collection[int],
    after_joints: Callable[[], object] | None = None,
    after_currents: Callable[[], object] | None = None,
) -> StateAssembler:
    """Subscribe to the joint states and to each of `sources`, and return the assembler that they feed.

    `after_joints` is called after each joint state message has been stored, and `after_currents` after each of
    their own topic. Where the base's velocity is estimated, the estimator's sensors are added, and so is
    odometry, against which reports compare it.
    """
    assembler = deployment.new_assembler()
    topics = deployment.settings.topics
    now = host.arrival
    estimator = deployment.limits.estimator
    if estimator is not None:
        sources = {*sources, IMU, ODOMETRY}

    def subscribe_per_joint(
        topic: str, store: Callable[..., None], after: Callable[[], object] | None = None
    ) -> None:
        """Subscribe to a `JointState` topic whose `effort` carries another quantity."""
        decoder = JointStateDecoder()

        def receive(data: bytes) -> None:
            joints, _, _, values, stamp = decoder.decode(data)
            store(joints, values, stamp, now())
            if after is not None:
                after()

        host.subscribe_sensor(topic, names.JOINT_STATE, receive)

    if IMU in sources:
        host.subscribe_sensor(topics.imu, names.IMU, lambda data: assembler.imu(*decode_imu(data), now()))
    if ODOMETRY in sources:
        host.subscribe_sensor(
            topics.odometry, names.ODOMETRY, lambda data: assembler.odometry(*decode_odometry(data), now())
        )
    if CURRENT in sources and deployment.settings.robot.motors.current_from == "topic":
        subscribe_per_joint(topics.currents, assembler.currents, after_currents)
    if TEMPERATURE in sources:
        subscribe_per_joint(topics.temperatures, assembler.temperatures)
    if estimator is not None and estimator.foot_sensors:
        subscribe_per_joint(topics.foot_forces, assembler.foot_forces)
    if VOLTAGE in sources:
        host.subscribe_sensor(
            topics.battery, names.BATTERY, lambda data: assembler.voltage(*decode_battery(data), now())
        )

    # Last, so that in lockstep the other readings are in before `after_joints` runs.
    decode = JointStateDecoder().decode

    def receive_joints(data: bytes) -> None:
        assembler.joints(*decode(data), now())
        if after_joints is not None:
            after_joints()

    host.subscribe_sensor(topics.joint_states, names.JOINT_STATE, receive_joints)
    return assembler
