from support.builds import modules_cache, modules_tool, new_workshop, workshop  # noqa: F401
from support.package_index import site  # noqa: F401
