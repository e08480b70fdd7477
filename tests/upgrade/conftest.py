from support.package_index import site  # noqa: F401
