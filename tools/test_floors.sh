#!/bin/sh
# Install the wheel on Python 3.10 with the lowest versions that setup.py allows, and test it there.
# Arguments go to pytest, in place of the usual tests.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$root/.venv/floors
unset PYTHONPATH # a sourced ROS, or the checkout, would hide what is installed here

find_python() {
    for python in python3.10 "$HOME"/.pyenv/versions/3.10.*/bin/python "$folder/conda/bin/python"; do
        "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info[:2] != (3, 10))' 2>/dev/null && return
    done
    if ! command -v micromamba >/dev/null; then
        echo "This needs Python 3.10 with its venv module, or micromamba to install one. Neither was found." >&2
        exit 2
    fi
    micromamba create --yes --quiet --prefix "$folder/conda" --channel conda-forge python=3.10
    python=$folder/conda/bin/python
}

install() {
    "$folder/env/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@"
}

mkdir -p "$folder"
find_python
"$python" -m venv --clear "$folder/env" # what an earlier run installed would break the old setuptools
install setuptools==59.6.0 wheel==0.37.1 # Ubuntu 22.04's

# From a copy, so that nothing left by an earlier build gets into the wheel.
rm -rf "$folder/source"
mkdir "$folder/source"
cd "$root"
cp -R setup.py setup.cfg README.md package.xml resource launch config sim2real_ros "$folder/source"
cd "$folder/source"
"$folder/env/bin/python" setup.py --quiet bdist_wheel 2>"$folder/build.log" || { cat "$folder/build.log" >&2; exit 1; }
wheel=$(echo "$PWD"/dist/*.whl)
sed -n 's/>=/==/p' sim2real_ros.egg-info/requires.txt | grep -v , | sort -u >"$folder/floors.txt"

# Not from the checkout, or Python would import the package from there.
cd "$folder"
install --no-build-isolation "$(grep -i '^pyyaml' floors.txt)" # it has no wheel, and today's Cython cannot build it
install --constraint floors.txt "$wheel[ros]"
install --no-deps --force-reinstall "$wheel"
SIM2REAL_HOME=$folder/home env/bin/sim2real check example:arm --backend hardware >/dev/null # with only the robot's part
install --constraint floors.txt "$wheel[sim,keys,camera]" hypothesis pytest pytest-timeout pytest-xdist

if [ $# -eq 0 ]; then
    set -- "$root/test/install/test_floors.py" "$root/test/inputs" "$root/test/wire" "$root/test/policy/test_networks.py"
fi
SIM2REAL_FLOORS=1 exec "$root/tools/private_network.sh" env/bin/pytest --quiet -p no:cacheprovider "$@"
