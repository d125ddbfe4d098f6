#!/bin/sh
# Run a command with a loopback and a /dev/shm of its own, where the system allows it, so that no DDS or
# Gazebo traffic can meet a robot's. Where it does not, private domains on loopback still apply.
export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST GZ_IP=127.0.0.1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
unset PYTHONDONTWRITEBYTECODE # or each of the many processes compiles the source anew
inside='ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
for flags in -nm -rnm; do
    if unshare "$flags" sh -c "$inside" sh true 2>/dev/null; then
        exec unshare "$flags" sh -c "$inside" sh "$@"
    fi
done
exec "$@"
