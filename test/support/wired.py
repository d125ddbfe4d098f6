"""The policy and the supervisor in one process with a real driver."""

from sim2real_ros.drivers.bridge import Bridge
from sim2real_ros.sim.cameras.cameras import SimulatedCameras
from sim2real_ros.sim.lockstep import Lockstep
from sim2real_ros.wire.sensors import JointStateDecoder, decode_battery, decode_imu, decode_odometry


class Wired(Lockstep):
    """The lockstep loop with a driver, and what is behind it, for its robot."""

    def __init__(self, deployment, bus, body, substep):
        self.bus = bus
        self.body = body
        self.substep = substep
        self.bridge = Bridge(deployment, bus)
        self.period = deployment.limits.command_period
        self.physics = body.physics
        self.cameras = SimulatedCameras([], [], self.period, seed=0)
        super().__init__(deployment, robot=self)
        topics = deployment.settings.topics
        into = self.assembler
        joints = JointStateDecoder().decode
        feeds = {
            (topics.joint_states, "sensor_msgs/msg/JointState"): lambda d: into.joints(*joints(d), bus.time),
            (topics.temperatures, "sensor_msgs/msg/JointState"): lambda d: into.temperatures(
                joints(d)[0], *joints(d)[3:], bus.time
            ),
            (topics.currents, "sensor_msgs/msg/JointState"): lambda d: into.currents(
                joints(d)[0], *joints(d)[3:], bus.time
            ),
            (topics.imu, "sensor_msgs/msg/Imu"): lambda d: into.imu(*decode_imu(d), bus.time),
            (topics.odometry, "nav_msgs/msg/Odometry"): lambda d: into.odometry(
                *decode_odometry(d), bus.time
            ),
            (topics.battery, "sensor_msgs/msg/BatteryState"): lambda d: into.voltage(
                *decode_battery(d), bus.time
            ),
        }
        for (topic, kind), feed in feeds.items():
            bus.subscribe_sensor(topic, kind, feed)

    time = property(lambda self: self.bus.time)

    def expect(self, mode):
        """Hardware's sensors are the same in every mode."""

    def reset(self, tethered):
        """Nobody puts hardware back."""

    def sense(self):
        """The bus has delivered it."""

    def renew(self):
        super().renew()
        self.bridge.runs.hear(self.leases.lease)

    def command(self, command):
        self.bridge.command(self.run, command)

    def advance(self):
        for _ in range(round(self.period / self.substep)):
            self.bus.time += self.substep
            self.body.advance(self.substep)
            self.bridge.tick()
