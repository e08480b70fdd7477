from support.github import github  # noqa: F401
