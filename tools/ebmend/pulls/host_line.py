"""The line of a test report that describes its host. Which parts it has depends on the version of eb."""

import re
from typing import NamedTuple

from ebmend.history.model import HostFacts

_LINE = re.compile(r"(\S+) - ((?:Linux|Darwin)\b[^,]*), (.*), Python (\S+)")
_ARCH = re.compile(r"x86_64|aarch64|arm64|ppc64(le)?|riscv\d+|i\d86|POWER|AArch(32|64)|RISC-V-\d+", re.I)
_GPU = re.compile(r", \d+ x ")
_AMD_DETAILS = re.compile(r" \((?:device id|model): .*?driver: ([^)]*)\)")
_ARCH_NAMES = {"power": "ppc64le", "arm64": "aarch64", "risc-v-64": "riscv64"}
_OS_NAMES = {"red hat enterprise linux": "RHEL", "centos linux": "CentOS Linux", "debian gnu/linux": "Debian"}


class ReportedHost(NamedTuple):
    """A host as a test report describes it."""

    name: str
    cpu: str
    python: str
    facts: HostFacts

    @property
    def platform(self) -> str:
        return self.facts.platform(self.cpu)


def read_host(line: str) -> ReportedHost | None:
    """Read the host's line of a report, or return None if this is another line."""
    found = _LINE.fullmatch(line)
    if not found:
        return None
    name, system, hardware, python = found.groups()
    facts = HostFacts(os=_system(system))
    cpu, *gpus = _GPU.split(hardware)
    arch, _, rest = cpu.partition(", ")
    has_arch = bool(_ARCH.fullmatch(arch))
    if has_arch:
        facts, cpu = facts._replace(arch=_ARCH_NAMES.get(arch.lower(), arch.lower())), rest
    if named := re.search(r" \(([a-z][a-z0-9_]*)\)$", cpu):
        facts, cpu = facts._replace(microarchitecture=named[1]), cpu[: named.start()]
    if gpus:
        models, drivers = zip(*map(_gpu, gpus), strict=True)
        facts = facts._replace(gpu=" + ".join(sorted(set(models))), gpu_driver=next(filter(None, drivers), None))
    elif has_arch:  # a version too old to name the architecture names no GPU either
        facts = facts._replace(gpu="none", gpu_driver="none")
    return ReportedHost(name, "" if cpu == "UNKNOWN" else cpu, python, facts)


def _system(text: str) -> str:
    """One spelling for what eb and ebmend spell differently, which would else seem to separate hosts."""
    text = re.sub(r" \(.*\)$", "", text.removeprefix("Linux ").strip())
    for long, short in _OS_NAMES.items():
        if text.lower().startswith(long):
            return short + text[len(long) :]
    return text


def _gpu(text: str) -> tuple[str, str | None]:
    if details := _AMD_DETAILS.search(text):
        model, driver = text[: details.start()], details[1]
    else:
        model, _, driver = text.partition(", ")
    # eb puts the vendor before a name that mostly starts with it.
    return re.sub(r"^(NVIDIA|AMD) (?=\1 |Tesla |Quadro )", "", model), driver if driver[:1].isdigit() else None
