"""controller_manager_msgs and control_msgs, which pip cannot install, as real ROS types.

The fields follow Jazzy's definitions. ROS's own generators, which come with the wheels, turn them into code, and
the result is kept in the temporary folder. Where ROS has the packages, those are used.
"""

import fcntl
import hashlib
import importlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

_GRIP = "float64 position; float64 effort; bool stalled; bool reached_goal"
PACKAGES = {
    "controller_manager_msgs": {
        "msg/ChainConnection.msg": "string name; string[] reference_interfaces",
        "msg/ControllerState.msg": "string name; string state; string type; bool is_async; uint16 update_rate; "
        "string[] claimed_interfaces; string[] required_command_interfaces; string[] required_state_interfaces; "
        "bool is_chainable; bool is_chained; string[] exported_state_interfaces; string[] reference_interfaces; "
        "ChainConnection[] chain_connections",
        "srv/ListControllers.srv": "---; ControllerState[] controller",
        "srv/SwitchController.srv": "string[] activate_controllers; string[] deactivate_controllers; "
        "int32 strictness; int32 BEST_EFFORT=1; int32 STRICT=2; bool activate_asap; "
        "builtin_interfaces/Duration timeout; ---; bool ok; string message",
    },
    "control_msgs": {
        "msg/GripperCommand.msg": "float64 position; float64 max_effort",
        "action/GripperCommand.action": f"GripperCommand command; ---; {_GRIP}; ---; {_GRIP}",
        "action/ParallelGripperCommand.action": "sensor_msgs/JointState command; ---; "
        "sensor_msgs/JointState state; bool stalled; bool reached_goal; ---; sensor_msgs/JointState state",
    },
}
_USED = (
    "action_msgs",
    "builtin_interfaces",
    "service_msgs",
    "unique_identifier_msgs",
    "std_msgs",
    "sensor_msgs",
)
_PREFIX = Path(sys.prefix)
_SUPPORT = "rosidl_typesupport_fastrtps_c"
_INTROSPECTION = "rosidl_typesupport_introspection_c"


def provide():
    """Make both packages importable, here and in the processes that start from now on."""
    if all(importlib.util.find_spec(package) for package in PACKAGES):
        return
    key = Path(__file__).read_bytes() + str(_PREFIX).encode()
    folder = Path(
        tempfile.gettempdir(), f"sim2real-messages-{os.getuid()}-{hashlib.sha256(key).hexdigest()[:12]}"
    )
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "built").exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([sys.executable, __file__, folder], check=True, stdout=subprocess.DEVNULL)
    sys.path.append(str(folder / "python"))
    importlib.invalidate_caches()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), sys.path[-1]]))


def _generate(folder, package):
    import rosidl_generator_c
    import rosidl_generator_py
    import rosidl_typesupport_c
    import rosidl_typesupport_fastrtps_c
    import rosidl_typesupport_introspection_c
    from rosidl_adapter import convert_to_idl
    from rosidl_generator_type_description import generate_type_hash

    source = folder / "source" / package
    code = folder / "code" / package
    names = []
    for name, fields in PACKAGES[package].items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(fields.replace("; ", "\n") + "\n")
        names.append(convert_to_idl(source, package, Path(name), source).relative_to(source))

    def arguments(generator, output):
        path = source / f"{generator}.json"
        given = {
            "package_name": package,
            "output_dir": str(output),
            "template_dir": str(_PREFIX / "share" / generator / "resource"),
            "idl_tuples": [f"{source}:{name}" for name in names],
            "include_paths": [f"{used}:{_PREFIX / 'share' / used}" for used in _USED],
            "type_description_tuples": [f"{name}:{source / name.with_suffix('.json')}" for name in names],
            "target_dependencies": [],
        }
        path.write_text(json.dumps(given))
        return str(path)

    generate_type_hash(arguments("hashes", source))
    rosidl_generator_c.generate_c(arguments("rosidl_generator_c", code))
    rosidl_typesupport_fastrtps_c.generate_typesupport_fastrtps_c(arguments(_SUPPORT, code))
    rosidl_typesupport_introspection_c.generate_c(arguments(_INTROSPECTION, code / _INTROSPECTION))
    rosidl_typesupport_c.generate_c(arguments("rosidl_typesupport_c", code), [_SUPPORT, _INTROSPECTION])
    for path in (code / _INTROSPECTION).rglob(
        "*.h"
    ):  # only its sources must stay apart: their names are taken
        path.rename(code / path.relative_to(code / _INTROSPECTION))
    python = folder / "python" / package
    rosidl_generator_py.generate_py(arguments("rosidl_generator_py", python), ["rosidl_typesupport_c"])
    (python / "__init__.py").touch()
    for generator in ("rosidl_generator_c", _SUPPORT, _INTROSPECTION):
        header = f"{generator}__visibility_control.h"
        text = (_PREFIX / "share" / generator / "resource" / f"{header}.in").read_text()
        text = re.sub("@PROJECT_NAME(_UPPER)?@", lambda at: package.upper() if at[1] else package, text)
        (code / "msg" / header).write_text(text)


def _compile(folder, package):
    import numpy as np

    code = folder / "code" / package
    python = folder / "python" / package
    includes = [folder / "code", _PREFIX / "include", *(_PREFIX / "include").iterdir()]
    includes += [sysconfig.get_paths()["include"], np.get_include()]
    libraries = ["rosidl_runtime_c", "rosidl_typesupport_fastrtps_cpp", "fastcdr", "stdc++"]
    supports = ("rosidl_typesupport_c", _SUPPORT, _INTROSPECTION)
    libraries += supports
    for used in _USED:
        libraries += [f"{used}__{part}" for part in ("rosidl_generator_c", "rosidl_generator_py", *supports)]

    def as_one_file(pattern):
        """Nearly all of the time goes on the headers."""
        path = folder / f"{package}{pattern.strip('*')}"
        path.write_text("".join(f'#include "{source}"\n' for source in code.rglob(pattern)))
        return path

    # ROS opens each type support by this name, and so finds the one that the module has loaded.
    parts = {
        f"lib{package}__{_SUPPORT}.so": [*code.glob("*/detail/*.c"), as_one_file("*__type_support_c.cpp")],
        f"lib{package}__{_INTROSPECTION}.so": list((code / _INTROSPECTION).rglob("*.c")),
        f"{package}_s__rosidl_typesupport_c.so": [*python.rglob("*.c"), as_one_file("*__type_support.cpp")],
    }
    for name, sources in parts.items():
        command = ["gcc", "-shared", "-fPIC", "-w", *(f"-I{path}" for path in includes), *sources]
        command += [f"-Wl,-soname,{name},-rpath,{python},--no-as-needed", *python.glob("lib*.so")]
        command += [f"-L{_PREFIX / 'lib'}", *(f"-l{library}" for library in libraries)]
        subprocess.run([*command, "-o", python / name], check=True)


if __name__ == "__main__":
    for _package in PACKAGES:
        _generate(Path(sys.argv[1]), _package)
        _compile(Path(sys.argv[1]), _package)
    Path(sys.argv[1], "built").touch()
