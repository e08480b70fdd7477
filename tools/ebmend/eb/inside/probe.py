"""Given to `eb --hooks`: writes what this EasyBuild knows and how it is configured, then ends eb.

eb is started in an empty folder, so that nothing in the user's can be imported. The request, in EBMEND_PROBE, has the
real folder, the settings that depend on it, and the user's eb options.
"""

import glob
import importlib
import json
import os
import pkgutil
import re
import shutil
import sys
import tempfile
import traceback
from typing import Any, Dict, List
from unittest import mock


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def _setting(options: Any, name: str) -> List[str]:
    value = getattr(options, name, None) or []
    return [str(item) for item in (value.split(os.pathsep) if isinstance(value, str) else value)]


def _site(request: Dict[str, Any]) -> Dict[str, Any]:
    from easybuild.framework.easyconfig.tools import get_paths_for
    from easybuild.tools import options as eb_options
    from easybuild.tools import run, version

    sys.path[:] = [folder for folder in sys.path if folder]
    # These scripts are for debugging, and eb fails to write them in a folder whose name its locale cannot spell.
    run.create_cmd_scripts = lambda *args, **kwargs: ""
    os.chdir(request["cwd"])
    for name, value in request["env"].items():
        os.environ.setdefault(name, value)
    wrapper_args = [arg for arg in sys.argv[1:] if arg not in request["own_args"]]
    options = eb_options.parse_options(args=wrapper_args + request["args"]).options

    config_folders = [os.path.join(folder, "easybuild.d") for folder in [*eb_options.XDG_CONFIG_DIRS, "/etc"]]
    watched = [version.__file__, eb_options.DEFAULT_USER_CFGFILE, *config_folders, *_setting(options, "configfiles")]
    for pattern in _setting(options, "include_easyblocks") + _setting(options, "include_toolchains"):
        watched += [os.path.dirname(pattern), *glob.glob(pattern)]
    if options.prefix is None:
        follows_prefix = not options._action_taken.get("sourcepath")
    else:
        follows_prefix = _setting(options, "sourcepath") == [os.path.join(options.prefix, "sources")]
    return {
        "version": str(version.VERSION),
        "python": ".".join(map(str, sys.version_info[:3])),
        "robot_paths": _setting(options, "robot_paths"),
        "installed_recipes": get_paths_for(subdir="easyconfigs"),
        "source_paths": _setting(options, "sourcepath"),
        "data_paths": _setting(options, "sourcepath_data"),
        "source_path_is_default": follows_prefix,
        "mirrors": _setting(options, "extra_source_urls"),
        "json_checksums_first": getattr(options, "checksum_priority", None) == "json",
        "build_path": options.buildpath,
        "install_path": options.installpath,
        "install_path_follows_prefix": options.installpath == options.prefix
        or not options._action_taken.get("installpath"),
        "hooks": os.path.abspath(options.hooks) if options.hooks else None,
        "modules_tool": options.modules_tool if options._action_taken.get("modules_tool") else None,
        "module_syntax": options.module_syntax if options._action_taken.get("module_syntax") else None,
        "resolves_dependencies": options.robot is not None,
        "included_easyblocks": _setting(options, "include_easyblocks"),
        "minimal_toolchains": bool(options.minimal_toolchains),
        "system_is_subtoolchain": bool(options.add_system_to_minimal_toolchains),
        "filtered_dependencies": _setting(options, "filter_deps"),
        "hidden_software": _setting(options, "hide_deps") + _setting(options, "hide_toolchains"),
        "module_classes": _setting(options, "moduleclasses"),
        "included_toolchains": _setting(options, "include_toolchains"),
        "watched": [os.path.abspath(path) for path in watched],
    }


def _easyblock_classes(watched: List[str]) -> Dict[str, Any]:
    from easybuild.framework.easyblock import EasyBlock

    classes = {}
    for package_name in ("easybuild.easyblocks", "easybuild.easyblocks.generic"):
        try:
            package = importlib.import_module(package_name)
        except ImportError:
            continue
        watched += [folder for folder in package.__path__ if not folder.startswith(tempfile.gettempdir())]
        for module_info in pkgutil.iter_modules(package.__path__):
            try:
                module = importlib.import_module(package_name + "." + module_info.name)
            except Exception:  # one easyblock's missing dependency must not hide the others
                continue
            for name, value in vars(module).items():
                if (
                    isinstance(value, type)
                    and issubclass(value, EasyBlock)
                    and value.__module__.startswith(module.__name__)
                ):
                    classes[name] = value
    return classes


def _easyblock(cls: Any) -> Dict[str, Any]:
    def overrider(method: str) -> Any:
        owner = next(base for base in cls.__mro__ if method in vars(base))
        return None if owner.__name__ == "EasyBlock" else owner.__name__

    try:
        extra = cls.extra_options()
    except Exception:
        extra = None
    return {
        "bases": [base.__name__ for base in cls.__mro__],
        "patch_step": overrider("patch_step"),
        "extract_step": overrider("extract_step"),
        "parameters": None if extra is None else sorted(extra),
        "source_urls": _plain((extra or {}).get("source_urls", [[]])[0]),
    }


def _toolchains() -> Dict[str, Any]:
    from easybuild.tools.toolchain.utilities import search_toolchain

    found: Dict[str, Any] = {}
    # Two classes can share a name, as NVHPC's old and new form do. Each finds only its own parts in a recipe.
    for cls in sorted(search_toolchain("")[1], key=lambda cls: cls.__name__):
        named = getattr(cls, "SUBTOOLCHAIN", None) or []
        parts = [
            [part] if isinstance(part, str) else list(part) for part in (named if type(named) is list else [named])
        ]
        entry = found.setdefault(cls.NAME, {"subtoolchains": [], "is_composite": False})
        entry["subtoolchains"] += [part for part in parts if part not in entry["subtoolchains"]]
        entry["is_composite"] |= len(cls.__bases__) > 1
    return found


def _names_in_code(classes: Dict[str, Any]) -> Dict[str, List[str]]:
    """Search the easyblocks for the templates that they fill in and the options that they read undeclared."""
    modules = {base.__module__ for cls in classes.values() for base in cls.__mro__}
    texts = []
    for path in filter(None, (getattr(sys.modules.get(module), "__file__", None) for module in modules)):
        with open(path, errors="replace") as file:
            texts.append(file.read())
    code = "\n".join(texts)
    templates = re.findall(r"template_values\[['\"](\w+)", code)
    for written in re.findall(r"template_values\.update\(\{([^}]*)", code) + re.findall(r"% \{([^}]*)", code):
        templates += re.findall(r"['\"](\w+)['\"]:", written)
    options = re.findall(r"options(?:\[|\.get\(|\.pop\()['\"](\w+)", code) + re.findall(
        r"['\"](\w+)['\"] (?:not )?in [\w.]*options", code
    )
    return {"templates": templates, "options": options}


def _vocabulary(watched: List[str]) -> Dict[str, Any]:
    from easybuild.framework.easyconfig import default, parser, templates
    from easybuild.framework.easyconfig.format.pyheaderconfigobj import build_easyconfig_constants_dict
    from easybuild.tools import filetools

    constants = build_easyconfig_constants_dict()
    # eb looks these spellings up only when a recipe uses one.
    spellings = dict(getattr(templates, "ALTERNATIVE_EASYCONFIG_TEMPLATE_CONSTANTS", {}))
    for old, (new, _) in getattr(templates, "DEPRECATED_EASYCONFIG_TEMPLATE_CONSTANTS", {}).items():
        spellings[old] = new
    constants.update({other: constants[name] for other, name in spellings.items() if name in constants})
    classes = _easyblock_classes(watched)
    easyblocks = {name: _easyblock(cls) for name, cls in classes.items()}
    in_code = _names_in_code(classes)
    late = [*templates.TEMPLATE_NAMES_DYNAMIC, *templates.TEMPLATE_NAMES_EASYBLOCK_RUN_STEP, "module_name"]
    of_software = tuple(dict(templates.TEMPLATE_SOFTWARE_VERSIONS).values())
    late += [name for name in in_code["templates"] if not (name.startswith(of_software) and name.endswith("ver"))]
    return {
        "constants": _plain(constants),
        "tuple_constants": [name for name, value in constants.items() if isinstance(value, tuple)],
        "version_templates": dict(templates.TEMPLATE_SOFTWARE_VERSIONS),
        "template_aliases": getattr(templates, "ALTERNATIVE_EASYCONFIG_TEMPLATES", {}),
        "parameters": {name: _plain(entry[:2]) for name, entry in default.DEFAULT_CONFIG.items()},
        "parameter_aliases": getattr(parser, "ALTERNATIVE_EASYCONFIG_PARAMETERS", {}),
        "deprecated_parameters": {name: new[0] for name, new in parser.DEPRECATED_EASYCONFIG_PARAMETERS.items()},
        "replaced_parameters": parser.REPLACED_PARAMETERS,
        "class_name_letters": filetools.STRING_ENCODING_CHARMAP,
        "easyblocks": easyblocks,
        "toolchains": _toolchains(),
        "late_templates": sorted(set(late)),
        "undeclared_options": sorted({*in_code["options"], "source_tmpl", "modulename", "nosource", "extension_name"}),
        "crates_url": getattr(sys.modules.get("easybuild.easyblocks.generic.cargo"), "CRATESIO_SOURCE", ""),
    }


def _answer() -> None:
    request = json.loads(os.environ["EBMEND_PROBE"])
    scratch = tempfile.gettempdir()  # eb has made this one for itself
    try:
        from easybuild.tools.version import VERSION

        if int(str(VERSION).partition(".")[0]) < 5:
            with open(request["output"], "w") as file:
                json.dump({"too_old": str(VERSION)}, file)
            return
        # Only a relative path makes abspath ask for the current folder, and then the answer holds there alone.
        with mock.patch("os.path.abspath", wraps=os.path.abspath) as abspath:
            answer: Dict[str, Any] = {"site": _site(request)}
        answer["relative"] = any(not os.path.isabs(args[0]) for args, _ in abspath.call_args_list)
        if request["vocabulary"]:
            answer["vocabulary"] = _vocabulary(answer["site"]["watched"])
        with open(request["output"], "w") as file:
            json.dump(answer, file)
    except SystemExit as end:
        if not end.code:  # as after --help or --show-config
            sys.stderr.write("ERROR: with these options it only prints something, and builds nothing\n")
    except Exception:
        traceback.print_exc()
    finally:
        if os.path.basename(scratch).startswith("eb-"):
            shutil.rmtree(scratch, ignore_errors=True)
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


if "EBMEND_PROBE" in os.environ:
    _answer()
