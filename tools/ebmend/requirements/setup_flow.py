"""Tell whether the requirements that a setup.py computes can differ from one machine to the next."""

import ast
import builtins

_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.Match, ast.For, ast.While, ast.comprehension, ast.Compare)
_HIDING = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.Lambda)
"""What stands for code that is not followed: another file's, or any caller's."""
_ON_THE_MACHINE = {"os", "sys", "platform", "sysconfig", "subprocess", "importlib", "argv", "environ", "getenv"}
_PLAIN_BUILTINS = set(vars(builtins)) - {"exec", "eval", "__import__", "globals", "locals", "vars"}
_MOST_NAMES = 20


def is_alike_everywhere(tree: ast.Module) -> bool:
    """Whether all that leads to the one `install_requires` runs straight through, with no look at the machine."""
    nodes = list(ast.walk(tree))
    given = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "install_requires"]
    if len(given) != 1 or any(getattr(node, "value", None) == "install_requires" for node in nodes):
        return False
    requirements = set(ast.walk(given[0]))
    changers = [(statement, _changed_by(statement, requirements)) for statement in tree.body]
    known = _PLAIN_BUILTINS.union(*(changed for _, changed in changers))
    waiting, seen = list[ast.AST](given), set[str]()
    while waiting:
        inner = list(ast.walk(waiting.pop()))
        words = {getattr(node, field, None) for node in inner for field in ("id", "attr")}
        if words & _ON_THE_MACHINE or any(isinstance(node, (*_BRANCHES, *_HIDING)) for node in inner):
            return False
        names = {node.id for node in inner if isinstance(node, ast.Name)} - seen
        if len(seen := seen | names) > _MOST_NAMES or names - known:
            return False
        if names:
            waiting += (statement for statement, changed in changers if changed & names)
    return True


def _changed_by(statement: ast.stmt, left_out: set[ast.AST]) -> set[str]:
    """The names whose values a statement may set or change, other than in the nodes that are left out."""
    names = set[str]()
    for node in (node for node in ast.walk(statement) if node not in left_out):
        held: list[ast.AST] = []
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.alias):
            names.add(getattr(node, "asname", None) or node.name.partition(".")[0])
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            held = [node]
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            held = [node.value]  # another name for the same list
        elif isinstance(node, ast.Call):
            held = [*node.args, node.func] if isinstance(node.func, ast.Attribute) else [*node.args]
            if getattr(node.func, "id", None) != "setup":
                held += (keyword.value for keyword in node.keywords)
        for part in held:
            while isinstance(part, ast.Attribute | ast.Subscript):
                part = part.value
            if isinstance(part, ast.Name) and part not in left_out:
                names.add(part.id)
    return names
