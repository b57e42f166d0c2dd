"""A real Slurm of five nodes, all on this host, with no accounting."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from support.host import unavailable
from support.waiting import wait_for

NODES = ("n1", "n2", "n3", "n4", "n5")
# For the stand-in NVML: two nodes with each driver, and one with another GPU.
HARDWARE = {
    "STANDIN_DRIVER_n3": "580.65.06",
    "STANDIN_DRIVER_n4": "580.65.06",
    "STANDIN_NAME_n5": "Stand-in V100",
    "STANDIN_CAPABILITY_n5": "70",
}
_SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
SlurmdTimeout=45
KillWait=2
GresTypes=gpu
MpiDefault=none
ReturnToService=2
{nodes}
PartitionName=gpu Nodes=n[1-4] Default=YES
PartitionName=two Nodes=n1,n3
PartitionName=mixed Nodes=n[1-2],n5
PartitionName=short Nodes=n1 MaxTime=10
PartitionName=brief Nodes=n1 MaxTime=5
"""
_PATH = f"{os.environ['PATH']}:/usr/sbin"


class Cluster:
    """The cluster runs its own daemons. Calling it runs one of Slurm's commands against it."""

    def __init__(self):
        is_installed = all(shutil.which(p, path=_PATH) for p in ("slurmctld", "slurmd", "munged"))
        if os.geteuid() != 0 or not is_installed:
            unavailable(
                "these tests need root, and Debian's slurmctld, slurmd, slurm-client and munge"
            )
        self.folder = folder = Path(tempfile.mkdtemp(prefix="slurm-"))
        self.private = folder / "login only"  # the nodes see it empty
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = {}
        for path in (self.private, folder / "state"):
            path.mkdir()
        with ExitStack() as sockets:
            free = (sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(6))
            port, *ports = (listener.getsockname()[1] for listener in free)
        host = socket.gethostname().partition(".")[0]
        nodes = "\n".join(
            f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={own} CPUs=2 "
            f"RealMemory=4000 Gres=gpu:1 Features={node}"
            for node, own in zip(NODES, ports, strict=True)
        )
        (folder / "slurm.conf").write_text(
            _SETTINGS.format(host=host, port=port, folder=folder, nodes=nodes)
        )
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        self._start(
            "munged", "munged", "-F", "--force", *(f"--{k}={folder / v}" for k, v in files.items())
        )
        wait_for((folder / "munge").exists)
        self._start("controller", "slurmctld", "-D")
        for node in NODES:
            self.start(node)
        self.settle()

    def start(self, node):
        hiding = 'mount -t tmpfs none "$0" && exec slurmd -D -N "$1"'
        self._start(node, "unshare", "--mount", "sh", "-c", hiding, self.private, node)

    def settle(self):
        """Wait until every node is up, and idle."""
        for node in NODES:
            if self.daemons[node].poll() is not None:
                self.start(node)
        self("scontrol", "update", "NodeName=n[1-5]", "State=RESUME", check=False)
        wait_for(
            lambda: set(self("sinfo", "-N", "-h", "-o", "%T", check=False).split()) == {"idle"}
        )

    def __call__(self, *command, check=True):
        environ = os.environ | self.variables
        return subprocess.run(
            command, env=environ, capture_output=True, text=True, check=check
        ).stdout

    def jobs(self, *options):
        """Each job that is queued or running, as its id, state and node."""
        return [
            line.split() for line in self("squeue", "-h", "-o", "%i %T %N", *options).splitlines()
        ]

    def clear(self):
        self("scancel", f"--user={os.getuid()}")
        self.settle()

    def close(self):
        self.clear()
        for daemon in reversed(self.daemons.values()):
            daemon.kill()
            daemon.wait()
        shutil.rmtree(self.folder)

    def _start(self, name, *command):
        with (self.folder / f"{name}.log").open("a") as log:
            environ = os.environ | self.variables | {"PATH": _PATH}
            self.daemons[name] = subprocess.Popen(command, env=environ, stdout=log, stderr=log)
