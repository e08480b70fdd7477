"""Whether a recipe's shell commands, such as a `sed` in `preinstallopts`, may change what a package requires."""

import re
from collections.abc import Mapping
from typing import Any

from ebmend.requirements.model import Need, UnmetNeed

COMMAND_OPTIONS = ("preconfigopts", "prebuildopts", "preinstallopts", "postinstallcmds")
_EDITS = re.compile(r"\b(sed|perl|awk|grep|echo|printf|cat|patch|cp|mv|rm|ln|python[\d.]*)\b|%\(python\)s")
_SETUP_FILES = re.compile(r"setup\.|pyproject|requir|depend|METADATA|PKG-INFO|DESCRIPTION|\*\.|\bfind\b", re.I)
_ANY_FILE = re.compile(r"\*|\bfind\b")
_PLAIN_SED = re.compile(r"sed +-i((?: +-[Er])?(?:(?: +-e)? +(?:'[^']*'|\"[^\"$`]*\"))+) +[\w./-]+ *(?:&&|;|$)")
_SCRIPT = re.compile(r"/([^/]+)/d|s([/|#@])(.+?)\2(.*)\2g?")
_OTHER_KEY = re.compile(r"\^?[a-z_-]+ *=")
_LONGEST = 2000


def commands_on_setup_files(options: Mapping[str, Any]) -> list[str]:
    """The options, such as `preinstallopts`, whose commands may edit what a package requires."""
    commands = ((name, str(options.get(name) or "")) for name in COMMAND_OPTIONS)
    return [name for name, command in commands if _EDITS.search(command) and _SETUP_FILES.search(command)]


def may_remove(command: str, unmet: UnmetNeed) -> bool:
    """Whether one of those commands could take a need away: any may that is not plainly about something else."""
    need = unmet.need
    if need.kind == "backend" and need.origin.rpartition(" ")[2] not in command and not _ANY_FILE.search(command):
        return False
    # Any edit may loosen a version limit that is written out.
    if (unmet.fault == "version" and "`" not in need.origin) or (patterns := _sed_patterns(command)) is None:
        return True
    return any(_may_match(pattern, need) for pattern in patterns)


def _sed_patterns(command: str) -> list[str] | None:
    """What a command replaces or deletes within single lines. None if it may do anything else."""
    if len(command) > _LONGEST or _EDITS.search(_PLAIN_SED.sub("", command)):
        return None
    scripts = [text[1:-1] for found in _PLAIN_SED.findall(command) for text in re.findall(r"'[^']*'|\"[^\"]*\"", found)]
    matches = [None if ";" in script else _SCRIPT.fullmatch(script) for script in scripts]
    return [match[1] or match[3] for match in matches if match] if all(matches) else None


def _may_match(pattern: str, need: Need) -> bool:
    """A pattern with no word could match any line. One with a word of the need's, or of its list's, may be meant."""
    if "`" in need.origin and not _OTHER_KEY.match(pattern):  # it may match the value of the key that is at fault
        return True
    words = re.findall(r"[a-z]{3,}", re.sub(r"\\\w|\[[^]]*\]", " ", pattern.lower()))
    subject = f"{need.name} {need.origin} install_requires requirements dependencies build-backend".lower()
    return not words or any(word in subject or word in need.key.replace("-", "") or need.key in word for word in words)
