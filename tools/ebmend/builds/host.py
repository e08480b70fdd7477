"""Facts about the machine that a build ran on."""

import contextlib
import os
import platform
import re
from pathlib import Path

from ebmend import proc
from ebmend.config import cpu_count
from ebmend.eb.info import SiteConfiguration
from ebmend.eb.program import which
from ebmend.errors import EbmendError
from ebmend.report.model import Host


def describe_host(site: SiteConfiguration, modules_tool: str) -> Host:
    """The host facts of this machine."""
    import archspec.cpu

    system, microarchitecture = os.uname(), str(archspec.cpu.host().name)
    gpus, driver = _gpus()
    return Host(
        name=system.nodename,
        os=_operating_system(),
        kernel=f"{system.sysname} {system.release}",
        arch=system.machine,
        cpu=_cpu_model() or microarchitecture,
        cpus=cpu_count(),
        microarchitecture=microarchitecture,
        memory_mb=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20,
        gpus=tuple(gpus),
        gpu_driver=driver,
        python=site.python,
        easybuild=site.version,
        modules_tool=modules_tool,
        build_path=site.build_path,
    )


def _operating_system() -> str:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return platform.platform(terse=True)
    return f"{release['NAME']} {release.get('VERSION_ID', '')}".strip()


def _read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def _ask(*command: str) -> str:
    with contextlib.suppress(EbmendError):  # these tools hang when the driver does
        if (
            which(command[0])
            and not (done := proc.run(command, env={**os.environ, "LC_ALL": "C"}, timeout=20)).returncode
        ):
            return done.stdout
    return ""


def _cpu_model() -> str | None:
    pattern = re.compile(r"^\s*(?:model name|cpu)\s*: *(.+)", re.I | re.M)
    found = pattern.search(_read("/proc/cpuinfo")) or pattern.search(_ask("lscpu"))
    return " ".join(found[1].split()) if found else None


def _gpus() -> tuple[list[str], str | None]:
    answer = _ask("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    if rows := [line.rpartition(",") for line in answer.splitlines() if "," in line]:
        return [row[0].strip() for row in rows], rows[0][2].strip()
    names = re.findall(r"Card Series:\s*(.+?)\s*$", _ask("rocm-smi", "--showproductname"), re.I | re.M)
    return names, (_read("/sys/module/amdgpu/version").strip() or None) if names else None
