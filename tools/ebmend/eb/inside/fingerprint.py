"""What must be the same for a build to go on in the folder of an earlier one."""

import hashlib
import inspect
import json
import os
import re
from typing import Any, Callable, Dict, List, Optional

from easybuild.tools.config import build_option

TEST_SETTINGS = ("runtest", "test_cmd", "pretestopts", "testopts", "testinstall")
# These act only after the compile, or not at all. The patches are compared by what they do to the sources.
_FREE_PARAMETERS = re.compile(
    r"patches|checksums|sources|source_urls|dependencies|\w+dependencies|toolchain|description|homepage|doc\w+|usage"
    r"|examples|citing|\w+_contacts|whatis|software_license\w*|mod\w+|\w*sanity\w*|postinstall\w+|exts_\w+|tests"
    r"|excluded_tests|max_failed_tests|allow_\w+_failures|(max)?parallel|buildstats|build_info_msg|download_\w+"
    r"|easybuild_version|stop|skip|hidden|cleanupold\w+|keeppreviousinstall|" + "|".join(TEST_SETTINGS)
)
_BUILD_OPTIONS = (
    *("optarch", "rpath", "rpath_filter", "rpath_override_dirs", "sysroot", "filter_deps", "filter_env_vars"),
    *("cuda_compute_capabilities", "amdgcn_capabilities", "keep_debug_symbols", "default_opt_level"),
    *("search_path_cpp_headers", "search_path_linker", "strict_rpath_sanity_check", "use_ccache"),
)
_VARIABLES = ("CC", "CXX", "FC", "CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS", "CPPFLAGS", "LDFLAGS")
_PASSING_TEXT = re.compile(r" at 0x[0-9a-f]+|/eb-\w+/[\w.-]+")


def _key(value: Any) -> str:
    text = json.dumps(value, default=lambda item: sorted(item) if isinstance(item, set) else str(item), skipkeys=True)
    return hashlib.sha256(_PASSING_TEXT.sub("", text).encode()).hexdigest()[:16]


def parameters(app: Any) -> Dict[str, Any]:
    """The recipe's parameters as they are written."""
    with app.cfg.disable_templating():
        return {name: app.cfg[name] for name in app.cfg._config}


def before_fetch(app: Any, digest: Callable[[str], Optional[str]]) -> Dict[str, str]:
    """A key for each thing but the sources, by its name in a message. No step has changed a parameter yet."""
    found = {
        "the toolchain": _key([app.toolchain.name, app.toolchain.version]),
        "the install path": _key(app.installdir),
        "the easyblock": _key([digest(file) for file in _easyblock_files(app)]),
    }
    for dependency in app.cfg.dependencies():
        found["the dependency " + str(dependency["name"])] = _key(dependency["full_mod_name"])
    for name, value in parameters(app).items():
        if not _FREE_PARAMETERS.fullmatch(name):
            found["the parameter " + name] = _key(value)
    for name in _BUILD_OPTIONS:
        found["eb's option --" + name.replace("_", "-")] = _key(build_option(name, default=None))
    for name in _VARIABLES:
        found["the variable " + name] = _key(os.environ.get(name))
    return found


def of_sources(app: Any, digest: Callable[[str], Optional[str]]) -> Dict[str, str]:
    """A key for each source, once eb has fetched them."""
    return {"the source " + source["name"]: _key([digest(source["path"]), source.get("cmd")]) for source in app.src}


def of_test_settings(app: Any) -> str:
    """A key for the parameters that say how the tests are run."""
    values = parameters(app)
    return _key([values.get(name) for name in TEST_SETTINGS])


def _easyblock_files(app: Any) -> List[str]:
    classes = [cls for cls in type(app).__mro__ if not cls.__module__.startswith(("easybuild.framework", "builtins"))]
    return [inspect.getsourcefile(cls) or "" for cls in classes]
