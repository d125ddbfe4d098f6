#!/bin/sh
# Install Gazebo from conda-forge into a folder (default ./.gazebo), with micromamba, mamba or conda.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
prefix=${1:-$root/.gazebo}
recipe=$root/sim2real_ros/sim/gazebo/environment.yml

if cmp -s "$recipe" "$prefix/environment.yml"; then
    echo "Gazebo is already in $prefix."
    exit 0
fi
if [ -e "$prefix" ] && [ ! -d "$prefix/conda-meta" ]; then
    echo "$prefix exists and is not a conda environment. Move it, or name another folder." >&2
    exit 2
fi
for tool in micromamba mamba conda ""; do
    command -v "$tool" >/dev/null && break
done
if [ -z "$tool" ]; then
    echo "Installing Gazebo needs micromamba, mamba or conda: see https://conda-forge.org/download/" >&2
    exit 2
fi
echo "Installing Gazebo (about 3.5 GB) into $prefix with $tool."
action=create
[ -d "$prefix/conda-meta" ] && action=update
CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$tool" env "$action" --quiet --prefix "$prefix" --file "$recipe"
"$prefix/bin/python3" "$root/sim2real_ros/sim/gazebo/server.py" --probe
cp "$recipe" "$prefix/environment.yml" # last, so that an interrupted install is tried again
