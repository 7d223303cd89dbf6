"""A real `systemd --user` of a sandbox's own, in namespaces that keep it from the machine's."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from tests.support.sandbox import wait_for

_MANAGER = Path("/usr/lib/systemd/systemd")
# It gets a control group and a /run/systemd of its own, which is all that it asks of a machine.
_ENTER = 'echo $$ > "$1/cgroup.procs" && exec unshare --cgroup --mount sh -c "$2"'
_START = (
    "mount -t cgroup2 none /sys/fs/cgroup && mount -t tmpfs none /run && mkdir -p /run/systemd/system && "
    f"exec {_MANAGER} --user --unit=basic.target"
)


def _control_group():
    """The group that this process is in."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    root = next((fields[1] for fields in mounts if fields[2] == "cgroup2"), "/nowhere")
    return Path(root + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


def why_not():
    """What stops a private service manager from being run here, if anything."""
    if not _MANAGER.exists():
        return "systemd is not installed"
    probe = ["unshare", "--cgroup", "--mount", "mount", "-t", "cgroup2", "none", "/sys/fs/cgroup"]
    if os.geteuid() or not os.access(_control_group(), os.W_OK) or subprocess.run(probe).returncode:
        return "a private systemd needs root, namespaces and a writable control group"
    return None


def start(sandbox):
    """From here on `systemctl --user` in the sandbox reaches a manager that ends with it."""
    for tool in "systemctl", "unshare", "mount":
        (sandbox.bin / tool).symlink_to(shutil.which(tool))
    runtime, group = sandbox.root / "run", _control_group() / sandbox.root.name
    runtime.mkdir(mode=0o700)
    group.mkdir()
    sandbox.env["XDG_RUNTIME_DIR"] = str(runtime)
    manager = sandbox.start("sh", "-c", _ENTER, "sh", group, _START)
    sandbox.callback(_stop, manager, group)
    wait_for(lambda: not sandbox.run("systemctl", "--user", "show-environment", check=False).returncode)


def _stop(manager, group):
    manager.send_signal(signal.SIGTERM)  # It stops its services first.
    manager.wait(60)
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    for folder, _, _ in os.walk(group, topdown=False):
        Path(folder).rmdir()
