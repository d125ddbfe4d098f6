#!/bin/sh
# Show that all that pip must install on an Arm robot has a wheel, for Ubuntu 22.04 and 24.04. Nothing is run on Arm.
# Usage: check_aarch64.sh PIP [EXTRAS]
set -eu
pip=$1
extras=${2:-ubuntu,keys,xacro,feetech}
root=$(cd "$(dirname "$0")/.." && pwd)
wheels=$(mktemp -d)
trap 'rm -r "$wheels"' EXIT

check() {
    python=$1
    glibc=$2
    platforms=$(seq --format=--platform=manylinux_2_%g_aarch64 17 "$glibc")
    # pip judges markers by its own Python, so the NumPy that the `ubuntu` extra means there is named too.
    # shellcheck disable=SC2086
    "$pip" download --quiet --disable-pip-version-check --dest "$wheels" --only-binary=:all: \
        --python-version "$python" --platform=manylinux2014_aarch64 $platforms "$root[$extras]" "$3"
    echo "Every wheel of [$extras] exists for aarch64 on Python $python."
}

check 3.10 35 'numpy<1.25'
check 3.12 39 'numpy<2'
