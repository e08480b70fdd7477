"""Say what an unmet requirement is, and what would meet it."""

from typing import TYPE_CHECKING, NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.errors import EbmendError
from ebmend.requirements.model import UnmetNeed

if TYPE_CHECKING:
    from ebmend.requirements.unmet import RequirementChecker

_FIX = "`ebmend check --fix`"


class Advice(NamedTuple):
    """What is wrong, and what to do."""

    message: str
    hint: str
    has_fix: bool = False
    """Whether the hint offers `check --fix`."""


def describe(checker: "RequirementChecker", unmet: UnmetNeed) -> Advice:
    """It does not offer `check --fix` where that has just failed."""
    advice = _describe(checker, unmet)
    if advice.has_fix and (refusal := checker.refusals.get((checker.recipe.path, unmet.need.key))):
        return Advice(advice.message, refusal.hint or "correct this by hand")
    return advice


def _describe(checker: "RequirementChecker", unmet: UnmetNeed) -> Advice:
    part, need, fault, found, _ = unmet
    if fault == "broken":
        return _on_broken(checker.name_of(part), unmet)
    if need.kind == "crates":
        return _on_crates(checker.name_of(part), unmet)
    purpose = {"backend": " to be built", "rust": " to be built", "test": " for its tests"}.get(need.kind, "")
    message = f"{checker.name_of(part)} needs {need}{purpose} ({need.origin}), "
    if fault == "order":
        if checker.misplaced(unmet):
            return Advice(f"{message}which is installed after it", f"{_FIX} moves {found} up", True)
        return Advice(f"{message}which is installed after it", f"move {found} above {checker.name_of(part)}")
    if fault == "version":
        return _on_version(checker, unmet, f"{message}but the recipe has {found}")
    message += f"which only the build has, from {found}" if found else "which the recipe does not provide"
    if provider := checker.provider_for(unmet):
        return Advice(f"{message}; {provider.file_name} has it", f"{_FIX} adds it to `{need.parameter}`", True)
    if need.kind == "rust":
        return _without_rust(message)
    advice = _on_extension(checker, unmet, message) or Advice(message, "add it as an extension")
    return advice._replace(hint=f"no usable dependency has it; {advice.hint}")


def _on_broken(name: str, unmet: UnmetNeed) -> Advice:
    need = unmet.need
    if need.kind == "file":
        message = f"the `sed` in `{need.origin}` fails, as the sources of {name} have no {need}"
        return Advice(message, "drop the `sed`, or give it the file that has the setting now")
    if need.kind == "command":
        return Advice(f"`{need}` in `{need.origin}` of {name} fails: {unmet.found}", "correct the `sed`")
    if need.kind == "wheel":
        hint = "change `cp3...` in its name, and get the checksum with `eb --inject-checksums --force`"
        return Advice(f"{name} needs {need}, as pip refuses {need.origin}", hint)
    if need.kind == "encoding":
        hint = "add a patch that saves the file as plain UTF-8"
        return Advice(f"{name} needs {need}, as pip cannot read any other", hint)
    if need.is_broken_by_patch:
        return Advice(f"{name} needs {need}, but a patch breaks it: {need.origin}", "correct the patch")
    message = f"{name} needs {need}, but the recipe's `sed` breaks it: {need.origin}"
    return Advice(message, "adapt the `sed` to these sources, or replace it with a patch")


def _on_version(checker: "RequirementChecker", unmet: UnmetNeed, message: str) -> Advice:
    need = unmet.need
    if need.kind == "language":
        name = checker.name_of(unmet.part)
        return Advice(message, f"take a release of {name} that supports {unmet.found}, or another toolchain")
    if checker.needs_patch(unmet):
        return _on_patch(checker, unmet, message)
    if checker.replaceable(unmet):
        return Advice(message, f"{_FIX} takes the newest release that fits", True)
    provider = checker.provider_for(unmet)
    if other := provider if need.kind == "rust" else checker.other_version_for(unmet):
        return Advice(message, f"{other.file_name} fits, and {_FIX} takes it", True)
    if need.kind == "rust":
        return _without_rust(message)
    is_own = provider and package_key(provider.name) == need.key
    if provider and need.kind == "backend":
        hint = f"{provider.file_name} fits, and {_FIX} adds it"
        return Advice(message, hint if is_own else f"it comes with {provider.file_name}, which {_FIX} adds", True)
    if need.kind in ("backend", "r") and not checker.has_part(need.key):
        if advice := _on_extension(checker, unmet, message):
            return advice
    elif need.kind == "r":
        return Advice(message, f"take a release of {need.name} that fits")
    if provider and is_own:
        return Advice(message, f"{provider.file_name} fits")
    return Advice(message, "add a version that fits as an extension, or patch the limit away")


def _on_extension(checker: "RequirementChecker", unmet: UnmetNeed, message: str) -> Advice | None:
    """None unless a new extension is the way to meet it."""
    if unmet.can_be_extension:
        origin = "another recipe" if unmet.need.kind == "r" else "pip's index"
        return Advice(message, f"{_FIX} adds it as an extension from {origin}", True)
    if not unmet.wants_bundle:
        return None
    if isinstance(bundle := checker.as_bundle, EbmendError):
        return Advice(message, f"add it as an extension, in a bundle made by hand, since {bundle.message}")
    return Advice(message, f"{_FIX} makes this one a bundle, and adds it as an extension", True)


def _without_rust(message: str) -> Advice:
    return Advice(message, "no Rust for this toolchain fits with what the recipe loads; take another release")


def _on_crates(name: str, unmet: UnmetNeed) -> Advice:
    origin = unmet.need.origin
    message = f"{name} is built offline, and `crates` lacks {unmet.found} ({origin})"
    if unmet.fault == "download":
        message = f"{name} downloads crates while it is built, which fails without a network"
    if origin == "Cargo.lock":
        return Advice(message, f"{_FIX} lists them, if Cargo.lock settles them", True)
    hint = "make a Cargo.lock with `cargo generate-lockfile`, and list its crates under a Cargo easyblock"
    return Advice(message, hint)


def _on_patch(checker: "RequirementChecker", unmet: UnmetNeed, message: str) -> Advice:
    """Promise a patch only if it can be written."""
    from ebmend.requirements.backend_patches import backend_patch

    try:
        backend_patch(checker, unmet)
    except EbmendError as error:
        return Advice(message, error.hint or error.message)
    return Advice(message, f"{_FIX} adds a patch that does without it", True)
