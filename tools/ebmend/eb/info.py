"""What EasyBuild knows (constants, parameters, easyblocks) and how the site has configured it.

Asking takes about a second, so the answer is cached until eb, its settings or one of its configuration files changes.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import cache, fs, texts
from ebmend.config import Settings
from ebmend.eb.program import HOOKS, EbProgram, can_spell, environment_for, find_program, locale_fault, own_eb
from ebmend.errors import EbmendError

ARCHITECTURES = ("x86_64", "aarch64", "ppc64le", "riscv64")
_OTHER_NAMES = {"amd64": "x86_64", "arm64": "aarch64", "power": "ppc64le"}
_RELEVANT = ("EASYBUILD_", "EB_PYTHON", "EB_INSTALLPYTHON", "PYTHONPATH", "XDG_CONFIG_", "HOME", "EBROOTEASYBUILD")
# eb checks these against the current folder while it starts, so the probe sets them only once it is there.
_RELATIVE = ("EASYBUILD_CONFIGFILES", "EASYBUILD_ROBOT", "EASYBUILD_INCLUDE_EASYBLOCKS", "EASYBUILD_INCLUDE_TOOLCHAINS")
# These would make eb call GitHub before the probe gets a say.
_REMOTE = ("EASYBUILD_INCLUDE_EASYBLOCKS_FROM_PR", "EASYBUILD_INCLUDE_EASYBLOCKS_FROM_COMMIT")


class Easyblock(NamedTuple):
    """The Python class that installs a part."""

    name: str
    bases: Sequence[str] = ()
    patch_step: str | None = None
    """The easyblock whose own patch step replaces or extends the standard one."""
    extract_step: str | None = None
    parameters: Sequence[str] | None = None
    """Its own parameters, or None if they are not known."""
    source_urls: Sequence[str] = ()


class ToolchainClass(NamedTuple):
    """What EasyBuild's class for a toolchain says of all its versions."""

    subtoolchains: Sequence[Sequence[str]] = ()
    """The toolchains that it may be made of, each with the names that it can have."""
    is_composite: bool = False
    """Whether it joins several parts. Such a toolchain has the same version as the larger ones that contain it."""


class RecipeVocabulary(NamedTuple):
    """The names that recipes can use in this version of EasyBuild."""

    constants: dict[str, Any]
    version_templates: dict[str, str]
    template_aliases: dict[str, str]
    parameters: dict[str, tuple[Any, str]]
    """Default and description, by name."""
    parameter_aliases: dict[str, str]
    deprecated_parameters: dict[str, str]
    replaced_parameters: dict[str, str]
    class_name_letters: dict[str, str]
    easyblocks: dict[str, dict[str, Any]]
    toolchains: dict[str, dict[str, Any]]
    late_templates: Sequence[str]
    """The templates that eb or an easyblock fills in during a build."""
    undeclared_options: Sequence[str]
    """The options of extensions that eb or an easyblock reads, though they are no parameters."""
    crates_url: str

    def toolchain(self, name: str) -> ToolchainClass:
        """The class of a toolchain. One that is not installed has no subtoolchains."""
        return ToolchainClass(**self.toolchains.get(name, {}))

    def easyblock(self, named: object, software: str) -> Easyblock:
        """The easyblock that is named, else the software's own. One that is not installed has no bases."""
        if isinstance(named, str) and named:
            name = named.rpartition(".")[2]
        else:
            name = "EB_" + "".join(map(self.class_name_letters.get, software, software))
        return Easyblock(name, **self.easyblocks.get(name, {}))


class SiteConfiguration(NamedTuple):
    """EasyBuild's configuration, from its files, the environment and the flags."""

    version: str
    python: str
    robot_paths: Sequence[str]
    installed_recipes: Sequence[str]
    source_paths: Sequence[str]
    data_paths: Sequence[str]
    source_path_is_default: bool
    mirrors: Sequence[str]
    json_checksums_first: bool
    build_path: str
    install_path: str
    hooks: str | None
    modules_tool: str | None
    """None unless the site has chosen one."""
    module_syntax: str | None
    resolves_dependencies: bool = False
    """Whether --robot is on."""
    included_easyblocks: Sequence[str] = ()
    included_toolchains: Sequence[str] = ()
    asked_paths: Sequence[str] = ()
    """Those of the robot paths that `--robot-paths` names."""
    minimal_toolchains: bool = False
    """Whether a dependency is taken from the smallest toolchain that has it, and not from the largest."""
    system_is_subtoolchain: bool = False
    filtered_dependencies: Sequence[str] = ()
    """What `--filter-deps` names, each perhaps with `=` and a version or a range."""
    hidden_software: Sequence[str] = ()
    """What `--hide-deps` and `--hide-toolchains` name."""
    module_classes: Sequence[str] = ()
    install_path_follows_prefix: bool = False


class EasyBuildInfo(NamedTuple):
    """All that ebmend has asked the installed `eb`."""

    program: EbProgram
    vocabulary: RecipeVocabulary
    site: SiteConfiguration


def load_eb_info(settings: Settings) -> EasyBuildInfo:
    """Ask eb, or take its earlier answer from the cache."""
    program = find_program(settings)
    environment = sorted(item for item in os.environ.items() if item[0].startswith(_RELEVANT))
    code = [fs.stamp(path) for path in (program.command[0], HOOKS / "probe.py", __file__)]
    entry = cache.FACTS.entry(settings.cache_dir, f"{fs.key_of(program, code, os.uname(), environment)}.json")
    answer = cache.load(entry)
    if not (answer and answer["cwd"] in (None, os.getcwd()) and answer["stamps"] == _stamps(answer)):
        answer = _ask(program, [], vocabulary=True)
        answer |= {"stamps": _stamps(answer), "cwd": os.getcwd() if answer["relative"] else None}
        cache.FACTS.save(entry, answer)
    return _eb_info(program, answer, settings)


def _stamps(answer: dict[str, Any]) -> list[list[int] | None]:
    return [fs.stamp(path) for path in answer["site"]["watched"]]


def site_with(program: EbProgram, options: Sequence[str]) -> SiteConfiguration:
    """The configuration that eb has when it is given these options."""
    return _site(_ask(program, options, vocabulary=False))


def _site(answer: dict[str, Any]) -> SiteConfiguration:
    return SiteConfiguration(**{name: value for name, value in answer["site"].items() if name != "watched"})


def _eb_info(program: EbProgram, answer: dict[str, Any], settings: Settings) -> EasyBuildInfo:
    vocabulary = dict(answer["vocabulary"])
    constants = dict(vocabulary.pop("constants"))
    for name in vocabulary.pop("tuple_constants"):
        constants[name] = tuple(constants[name])
    if settings.arch:
        constants["ARCH"] = _architecture(settings.arch, constants["ARCH"])
    return EasyBuildInfo(
        program, RecipeVocabulary(constants=constants, **vocabulary), _with_flags(_site(answer), settings)
    )


def _architecture(typed: str, host: str) -> str:
    """A mistyped one would silently take each recipe's last branch."""
    name = _OTHER_NAMES.get(typed.lower(), typed.lower())
    if name not in (*ARCHITECTURES, host):
        raise EbmendError(f"--arch {typed} is not known", f"choose one of {', '.join(ARCHITECTURES)}")
    return name


def _with_flags(site: SiteConfiguration, settings: Settings) -> SiteConfiguration:
    """Apply the path flags as eb would, which spares a new question for each value they take."""
    data_follows_prefix = not site.data_paths or (site.source_path_is_default and site.data_paths == site.source_paths)
    if settings.prefix and data_follows_prefix:
        site = site._replace(data_paths=[os.path.abspath(os.path.join(settings.prefix, "sources"))])
    if settings.prefix and site.install_path_follows_prefix:
        site = site._replace(install_path=os.path.abspath(settings.prefix))
    if settings.sourcepath:
        site = site._replace(source_paths=[os.path.abspath(path) for path in settings.sourcepath.split(":") if path])
    elif settings.prefix and site.source_path_is_default:
        site = site._replace(source_paths=[os.path.abspath(os.path.join(settings.prefix, "sources"))])
    if settings.robot_paths is not None:
        # An empty item stands for the paths that were set before.
        items = settings.robot_paths.split(":")
        paths = [path for item in items for path in ([os.path.abspath(item)] if item else site.robot_paths)]
        site = site._replace(
            robot_paths=list(dict.fromkeys(paths)), asked_paths=[os.path.abspath(i) for i in items if i]
        )
    return site


def _is_for_probe(name: str, value: str) -> bool:
    """A variable that would stop eb is left out, unless the answer may depend on it."""
    is_needed = name in ("PATH", "LD_LIBRARY_PATH") or name.startswith(_RELEVANT)
    return name not in _REMOTE and (is_needed or can_spell(name + value, sys.getfilesystemencoding()))


def _ask(program: EbProgram, options: Sequence[str], *, vocabulary: bool) -> dict[str, Any]:
    import tempfile

    from ebmend import proc

    env = {name: value for name, value in environment_for(program, os.environ).items() if _is_for_probe(name, value)}
    # The probe installs nothing, so eb's objection to root does not apply to it.
    own_args = [f"--hooks={HOOKS / 'probe.py'}", "--allow-use-as-root-and-accept-consequences"]
    with tempfile.TemporaryDirectory(prefix="ebmend-") as scratch:
        output = Path(scratch, "answer.json")
        request = {
            "cwd": os.getcwd(),
            "env": {name: env.pop(name) for name in _RELATIVE if name in env},
            "args": list(options),
            "own_args": own_args,
            "vocabulary": vocabulary,
            "output": str(output),
        }
        env |= {"EBMEND_PROBE": json.dumps(request), "TMPDIR": scratch}
        hint = "check that `eb --show-config` works, or set EBMEND_EB to an eb that does"
        done = proc.run([*program.command, *own_args], cwd=Path(scratch), env=env, hint=hint)
        try:
            answer: dict[str, Any] = json.loads(output.read_bytes())
        except ValueError as error:
            hint = "make room there, or set TMPDIR to another folder"
            raise EbmendError(f"eb could not write its settings to {Path(scratch).parent}", hint) from error
        except FileNotFoundError as error:
            said = last_words(done.stderr) or last_words(done.stdout) or "it printed nothing"
            raise locale_fault(said, env, ()) or EbmendError(
                f"eb does not start: {said}",
                "check the options after `--` against `eb --help`" if options else hint,
            ) from error
    if "too_old" in answer:
        hint = f"load a newer one, or set EBMEND_EB={own_eb()} to use the one that came with ebmend"
        raise EbmendError(f"{program.command[0]} is EasyBuild {answer['too_old']}, and ebmend needs 5.0 or later", hint)
    site = answer["site"]
    for name in ("robot_paths", "installed_recipes", "watched"):
        site[name] = [path for path in site[name] if not path.startswith(scratch)]
    return answer


def last_words(output: str) -> str:
    """The error that eb ended with: from its last `ERROR:` on, else its last line that is not a remark."""
    # Remarks go to standard output, which is buffered and so may come last.
    lines = texts.without_colours(output).strip().split("\n")
    text = "\n".join([line for line in lines if not line.startswith("== ")] or lines)
    _, marker, error = text.rpartition("ERROR: ")
    return " ".join((error if marker else text.rpartition("\n")[2]).split())
