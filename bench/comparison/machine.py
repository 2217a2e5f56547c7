"""What the figures were measured on."""

import os
import platform
import re
from pathlib import Path


def rdma_devices() -> list[str]:
    return sorted(device.name for device in Path("/sys/class/infiniband").glob("*"))


def has_only_soft_roce() -> bool:
    return all(device.startswith(("rxe", "siw")) for device in rdma_devices())


def describe() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    kind = "virtual CPUs" if " hypervisor" in cpuinfo else "CPUs"
    devices = ", ".join(rdma_devices()) or "none"
    if rdma_devices() and has_only_soft_roce():
        devices += " (software, not a NIC)"
    return (
        f"{os.cpu_count()} {kind} ({model[1] if model else platform.machine()}), "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}; RDMA devices: {devices}"
    )
