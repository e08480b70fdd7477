"""Say what an unmet requirement is, and what would meet it."""

from typing import TYPE_CHECKING

from ebmend.collection.artifacts import package_key
from ebmend.errors import EbmendError
from ebmend.requirements.model import UnmetNeed

if TYPE_CHECKING:
    from ebmend.requirements.unmet import RequirementChecker


def describe(checker: "RequirementChecker", unmet: UnmetNeed) -> tuple[str, str]:
    """Say what is wrong, and what to do. That is not `check --fix` where it has just failed."""
    message, hint = _describe(checker, unmet)
    refusal = checker.refusals.get((checker.recipe.path, unmet.need.key))
    return message, (refusal.hint or "correct this by hand") if refusal and "check --fix" in hint else hint


def _describe(checker: "RequirementChecker", unmet: UnmetNeed) -> tuple[str, str]:
    part, need, fault, found, _ = unmet
    if need.kind == "file":
        message = f"the `sed` in `{need.origin}` fails, as the sources of {checker.name_of(part)} have no {need}"
        return message, "drop the `sed`, or give it the file that has the setting now"
    if need.kind == "command":
        return f"`{need}` in `{need.origin}` of {checker.name_of(part)} fails: {found}", "correct the `sed`"
    if need.kind == "wheel":
        message = f"{checker.name_of(part)} needs {need}, as pip refuses {need.origin}"
        return message, "change `cp3...` in its name, and get the checksum with `eb --inject-checksums --force`"
    if need.kind == "encoding":
        message = f"{checker.name_of(part)} needs {need}, as pip cannot read any other"
        return message, "add a patch that saves the file as plain UTF-8"
    if need.is_broken_by_patch:
        return f"{checker.name_of(part)} needs {need}, but a patch breaks it: {need.origin}", "correct the patch"
    if fault == "broken":
        message = f"{checker.name_of(part)} needs {need}, but the recipe's `sed` breaks it: {need.origin}"
        return message, "adapt the `sed` to these sources, or replace it with a patch"
    if need.kind == "crates":
        return _describe_crates(checker, unmet)
    purpose = {"backend": " to be built", "rust": " to be built", "test": " for its tests"}.get(need.kind, "")
    message = f"{checker.name_of(part)} needs {need}{purpose} ({need.origin}), "
    if fault == "order":
        return message + "which is installed after it", f"move {found} above {checker.name_of(part)}"
    provider = checker.provider_for(unmet)
    if checker.needs_patch(unmet):
        return f"{message}but the recipe has {found}", _hint_on_patch(checker, unmet)
    if need.kind == "rust" and not provider:
        lack = f"but the recipe has {found}" if found else "which the recipe does not provide"
        return message + lack, "no Rust for this toolchain fits with what the recipe loads; take another release"
    if fault == "version":
        is_own = provider and package_key(provider.name) == need.key
        hint = "add a version that fits as an extension, or patch the limit away"
        if checker.replaceable(unmet):
            hint = "`ebmend check --fix` takes the newest release that fits"
        elif need.kind == "backend" and not provider and unmet.can_be_extension:
            hint = "`ebmend check --fix` adds a release that fits as an extension"
        elif not provider and unmet.wants_bundle:
            hint = _hint_on_bundle(checker)
        elif other := provider if need.kind == "rust" else checker.other_version_for(unmet):
            hint = f"{other.file_name} fits, and `ebmend check --fix` takes it"
        elif provider and not is_own and need.kind == "backend":
            hint = f"it comes with {provider.file_name}, which `ebmend check --fix` adds"
        elif provider and is_own:
            hint = f"{provider.file_name} fits" + ", and `ebmend check --fix` adds it" * (need.kind == "backend")
        return f"{message}but the recipe has {found}", hint
    message += f"which only the build has, from {found}" if found else "which the recipe does not provide"
    if provider:
        return f"{message}; {provider.file_name} has it", f"`ebmend check --fix` adds it to `{need.parameter}`"
    hint = "`ebmend check --fix` adds it as an extension" if unmet.can_be_extension else "add it as an extension"
    return message, f"no recipe for this toolchain has it; {_hint_on_bundle(checker) if unmet.wants_bundle else hint}"


def _hint_on_bundle(checker: "RequirementChecker") -> str:
    if isinstance(bundle := checker.as_bundle, EbmendError):
        return f"add it as an extension, in a bundle made by hand, since {bundle.message}"
    return "`ebmend check --fix` makes this one a bundle, and adds it as an extension"


def _describe_crates(checker: "RequirementChecker", unmet: UnmetNeed) -> tuple[str, str]:
    name, origin = checker.name_of(unmet.part), unmet.need.origin
    hint = "`ebmend check --fix` lists them, if Cargo.lock settles them"
    if origin != "Cargo.lock":
        hint = "make a Cargo.lock with `cargo generate-lockfile`, and list its crates under a Cargo easyblock"
    if unmet.fault == "download":
        return f"{name} downloads crates while it is built, which fails without a network", hint
    return f"{name} is built offline, and `crates` lacks {unmet.found} ({origin})", hint


def _hint_on_patch(checker: "RequirementChecker", unmet: UnmetNeed) -> str:
    """Promise a patch only if it can be written."""
    from ebmend.requirements.backend_patches import backend_patch

    try:
        backend_patch(checker, unmet)
    except EbmendError as error:
        return error.hint or error.message
    return "`ebmend check --fix` adds a patch that does without it"
