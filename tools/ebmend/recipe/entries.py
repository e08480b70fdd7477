"""The forms in which one part of a recipe lists its sources and patches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ebmend.errors import RecipeError
from ebmend.recipe.document import RecipeDocument
from ebmend.recipe.limits import ITEM, Budget
from ebmend.recipe.model import URL_SCHEMES, PatchEntry, Source
from ebmend.recipe.templates import Templates

_SOURCE_KEYS = ("filename", "download_filename", "extract_cmd", "alt_location", "source_urls", "git_config")
_PATCH_KEYS = {"name": str, "level": int, "sourcepath": str, "copy": str, "alt_location": str, "opts": str}
_PATCH_FORMS = "write a name, (name, level), (name, path), or a dict with " + ", ".join(_PATCH_KEYS)


class EntryReader:
    """Reads the sources and patches among one part's options."""

    def __init__(
        self,
        document: RecipeDocument,
        options: Mapping[str, Any],
        templates: Templates,
        source_urls: Sequence[Any],
        line: int | None,
        budget: Budget,
    ) -> None:
        """`line` is where the extension or component is listed, and None for the main software."""
        self.document = document
        self.options = options
        self.templates = templates
        self.line = line
        self.budget = budget
        self.bases = _bases(templates.resolve(source_urls, budget)) if source_urls else []
        checksums = templates.resolve(options.get("checksums"), budget)
        self.by_name = checksums if isinstance(checksums, dict) else {}
        self.by_slot = checksums if type(checksums) in (list, tuple) else [checksums] * isinstance(checksums, str)

    def listed(self, parameter: str) -> Iterator[tuple[Any, int]]:
        """Each item of a list, resolved, with its line."""
        items = self.options.get(parameter)
        if not items:
            return
        line = self.line or self.document.line_of_parameter(parameter)
        if isinstance(items, str | dict) and parameter in ("sources", "data_sources", "patch_ctypes_ld_library_path"):
            items = [items]
        if not isinstance(items, list | tuple):
            raise RecipeError(self.document.path, line, f"`{parameter}` is not a list", "put it in square brackets")
        self.budget.entries(len(items))
        yield from zip(self.templates.resolve(items, self.budget), self.document.lines_of(items, line), strict=True)

    def checksum(self, name: str, slot: int) -> Any:
        """The checksum at a position, or under a name, as it is written."""
        return self.by_slot[slot] if slot < len(self.by_slot) else self.by_name.get(name)

    def urls(self, name: str, own: Any = None, download_names: Sequence[str] = ()) -> tuple[str, ...]:
        """Where a file can be downloaded. `own` are the entry's own source URLs."""
        if name.startswith(URL_SCHEMES):
            return (name,)
        bases = _bases(own) + self.bases if own else self.bases
        urls: dict[str, None] = {}
        for download_name in download_names or (name,):
            for before, after in bases:
                url = f"{before}{download_name}{after}"
                self.budget.spend(len(url) + ITEM)
                urls[url] = None
        return tuple(urls)

    def sources(self) -> list[Source]:
        """The entries of `sources`, or else of `data_sources`."""
        parameter = "sources" if self.options.get("sources") else "data_sources"
        return [self.source(item, line, slot) for slot, (item, line) in enumerate(self.listed(parameter))]

    def source(self, item: Any, line: int, slot: int) -> Source:
        """One entry, given as a name or a dict."""
        if item and isinstance(item, str):
            return Source(name=item, line=line, slot=slot, checksum=self.checksum(item, slot), urls=self.urls(item))
        if not isinstance(item, dict) or not item.get("filename") or not isinstance(item["filename"], str):
            hint = "write a file name, or a dict with `filename`"
            raise RecipeError(self.document.path, line, f"{item!r:.100} is not a source", hint)
        for key, value in item.items():
            kind = {"source_urls": object, "git_config": dict}.get(key, str)
            if key not in _SOURCE_KEYS or not (value is None or isinstance(value, kind)):
                reason = f"the source {item['filename']} has an unknown or ill-formed key {key!r}"
                raise RecipeError(self.document.path, line, reason, "the keys are " + ", ".join(_SOURCE_KEYS))
        return self._checked_source(item, line, slot)

    def _checked_source(self, spec: dict[str, Any], line: int, slot: int, *, is_crate: bool = False) -> Source:
        name = spec["filename"]
        return Source(
            name=name,
            line=line,
            slot=slot,
            checksum=self.checksum(name, slot),
            alt_location=spec.get("alt_location"),
            urls=self.urls(name, spec.get("source_urls"), [spec.get("download_filename") or name]),
            git_config=spec.get("git_config"),
            extract_cmd=spec.get("extract_cmd"),
            is_crate=is_crate,
        )

    def extension_source(self, line: int) -> list[Source]:
        """An extension's source, whose name has a default."""
        if self.options.get("nosource") or self.options.get("dummy_package"):
            return []
        if self.options.get("sources"):
            return self.sources()
        pattern = self.options.get("source_tmpl")
        if pattern is not None:
            return [self.source(self.templates.resolve(pattern, self.budget), line, 0)]
        software, version = self.templates.values["name"], self.templates.values["version"]
        name = f"{software}-{version}.tar.gz"
        # The package index spells newer files with underscores, so eb tries that too.
        names = [name, f"{software.replace('-', '_')}-{version}.tar.gz"] if "-" in software else [name]
        return [Source(name=name, line=line, slot=0, checksum=self.checksum(name, 0), urls=self.urls(name, (), names))]

    def crates(self, first_slot: int, base_url: str) -> Iterator[Source]:
        """The Cargo easyblock adds these to the sources, so their checksums come before the patches'."""
        if "crates" not in self.options:
            return
        bases = list(dict.fromkeys(_bases([base_url]) + self.bases))
        for slot, (item, line) in enumerate(self.listed("crates"), first_slot):
            match item:
                case (str(name), str(version)):  # a recipe may have a thousand, so they take the short way
                    file = f"{name}-{version}.tar.gz"
                    urls = tuple([f"{before}{name}/{version}/download{after}" for before, after in bases])
                    self.budget.spend(sum(map(len, urls)) + ITEM * len(urls))
                    checksum = self.checksum(file, slot)
                    yield Source(
                        name=file, line=line, slot=slot, checksum=checksum, alt_location="crates.io", urls=urls,
                        is_crate=True,
                    )  # fmt: skip
                case (str(name), str(version), str(url), str(commit)):
                    base, _, repo = url.removesuffix(".git").rpartition("/")
                    git_config = {"url": base, "repo_name": repo, "commit": commit, "recursive": True}
                    spec = {"filename": f"{name}-{version}-{commit[:8]}.tar.xz", "git_config": git_config}
                    yield self._checked_source(spec, line, slot, is_crate=True)
                case _:
                    hint = "write (name, version) or (name, version, repository, commit)"
                    raise RecipeError(self.document.path, line, f"{item!r:.100} is not a crate", hint)

    def patches(self, first_slot: int, parameters: Sequence[str]) -> list[PatchEntry]:
        """The entries of these parameters. Their checksums start at `first_slot`."""
        entries: list[PatchEntry] = []
        for parameter in parameters:
            for item, line in self.listed(parameter) if parameter in self.options else ():
                spec, slot = self.patch_fields(item, line), first_slot + len(entries)
                checksum, urls = self.checksum(spec["name"], slot), self.urls(spec["name"])
                entries.append(
                    PatchEntry(**spec, line=line, slot=slot, checksum=checksum, urls=urls, parameter=parameter)
                )
        return entries

    def patch_fields(self, item: Any, line: int) -> dict[str, Any]:
        """The fields of a `PatchEntry`, from any of the forms that eb accepts."""
        match item:
            case str(name) if name:
                return {"name": name}
            case (str(name), int(level)) if name and not isinstance(level, bool):
                return {"name": name, "level": level}
            case (str(name), str(path)) if name:
                return {"name": name, "sourcepath" if name.endswith(".patch") else "copy": path}
            case {"name": str(name)} if name and set(item) <= set(_PATCH_KEYS):
                spec = {key: value for key, value in item.items() if value is not None}
                if isinstance(spec.get("level"), str) and spec["level"].isdecimal():
                    spec["level"] = int(spec["level"][:6])
                clash = "copy" in spec and ("sourcepath" in spec or "level" in spec)
                if not clash and all(isinstance(value, _PATCH_KEYS[key]) for key, value in spec.items()):
                    return spec
        raise RecipeError(self.document.path, line, f"{item!r:.100} is not a patch entry", _PATCH_FORMS)


def _bases(source_urls: Any) -> list[tuple[str, str]]:
    """What stands before a file's name in each URL, and what after it."""
    bases = []
    for base in source_urls if isinstance(source_urls, list | tuple) else ():
        match base:
            case str() if base:
                bases.append((base if base[-1] in "=/" else base + "/", ""))
            case (str(before), str(after)):
                bases.append((before + "/", "/" + after))
    return bases
