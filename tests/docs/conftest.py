from support.builds import modules_cache, modules_tool  # noqa: F401
from support.github import github  # noqa: F401
