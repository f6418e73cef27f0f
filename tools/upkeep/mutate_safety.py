"""Changes the safety package in one small way at a time, and checks that the changed module's own tests notice.

    python tools/upkeep/mutate_safety.py [MODULE ...]      for example: monitor gate

Exits 1 if a mutant survives that tests/safety/survivors.toml does not explain, or if that file lists one
that no longer does. Mutants exist only in forks of one warm pytest, which run one at a time, uncompiled.
"""

import ast
import importlib
import os
import signal
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGE, TESTS = ROOT / "safety/rtctl_safety", ROOT / "tests/safety"
CPU_LIMIT_S = 10.0  # a mutant that loops for ever is caught

OPERATORS: dict[type, tuple[type, ...]] = {
    ast.Lt: (ast.LtE, ast.GtE), ast.LtE: (ast.Lt, ast.Gt), ast.Gt: (ast.GtE, ast.LtE), ast.GtE: (ast.Gt, ast.Lt),
    ast.Eq: (ast.NotEq,), ast.NotEq: (ast.Eq,), ast.Is: (ast.IsNot,), ast.IsNot: (ast.Is,),
    ast.In: (ast.NotIn,), ast.NotIn: (ast.In,), ast.And: (ast.Or,), ast.Or: (ast.And,),
    ast.Add: (ast.Sub,), ast.Sub: (ast.Add,), ast.Mult: (ast.Div,), ast.Div: (ast.Mult,), ast.Pow: (ast.Mult,),
    ast.BitAnd: (ast.BitOr,), ast.Continue: (ast.Break,),
}  # fmt: skip
PAIRS = [("min", "max"), ("minimum", "maximum"), ("all", "any"), ("lower", "upper"), ("rise", "fall"), ("sin", "cos")]
OPPOSITES = dict(PAIRS) | {second: first for first, second in PAIRS}


def replacements(node: ast.AST) -> Iterator[ast.AST]:
    """What may stand in for `node`."""
    yield from (other() for other in OPERATORS.get(type(node), ()))
    match node:
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(value + 1)
        case ast.Name(id=name, ctx=ast.Load()) if name in OPPOSITES:
            yield ast.Name(OPPOSITES[name], node.ctx)
        case ast.Attribute(attr=name) if name in OPPOSITES:
            yield ast.Attribute(node.value, OPPOSITES[name], node.ctx)
        case ast.UnaryOp(operand=inner) | ast.Call(func=ast.Name(id="abs"), args=[inner]):
            yield inner
        case ast.Call(func=ast.Name(id="min" | "max") | ast.Attribute(attr="minimum" | "maximum")):
            yield from node.args
        case ast.BoolOp():
            for index in range(len(node.values)):
                rest = node.values[:index] + node.values[index + 1 :]
                yield ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]
        case ast.IfExp():
            yield from (node.body, node.orelse)
        case ast.If():
            yield from (ast.If(ast.Constant(always), node.body, node.orelse) for always in (True, False))
        case (
            ast.Assign(targets=[ast.Attribute() | ast.Subscript()])
            | ast.AugAssign()
            | ast.Expr(value=ast.Call() | ast.Yield() | ast.YieldFrom())
            | ast.Return(value=None)
            | ast.Continue()
        ):
            yield ast.Pass()


def mutate(node: ast.AST, scope: str = "") -> Iterator[str]:
    """Make each change below `node` in place, yield the function that it is in, and undo it."""
    scope = node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else scope
    for field, value in ast.iter_fields(node):
        if field in ("annotation", "returns"):
            continue
        holder: Any = value if isinstance(value, list) else vars(node)
        for key in range(len(value)) if isinstance(value, list) else [field]:
            if isinstance(child := holder[key], ast.AST):
                for holder[key] in replacements(child):
                    yield scope
                holder[key] = child
                yield from mutate(child, scope)


def mutants(path: Path) -> Iterator[tuple[str, CodeType]]:
    """The unchanged module first. A name quotes the changed line, so it outlives edits elsewhere."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    original = ast.unparse(tree).splitlines()
    yield "", compile(tree, path, "exec")
    for scope in mutate(tree):
        source = ast.unparse(ast.fix_missing_locations(tree))
        lines = zip(original, source.splitlines(), strict=False)
        old, new = next((old.strip(), new.strip()) for old, new in lines if old != new)
        change = f"{new} instead of {old}" if new in ("pass", "break", "if True:", "if False:") else new
        yield f"{scope}: {change}".removeprefix(": "), compile(source, path, "exec")


class Campaign:
    """A pytest plugin. The parent never leaves `pytest_sessionstart`; each fork goes on to run the tests."""

    def __init__(self, modules: list[str]) -> None:
        self._modules = modules
        self._explained = tomllib.loads((TESTS / "survivors.toml").read_text(encoding="utf-8"))

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        _skip_shrinking()
        complaints = []
        for module in self._modules:
            _warm_up(module)
            tried, survivors = 0, []
            for name, code in mutants(PACKAGE / f"{module}.py"):
                if (child := os.fork()) == 0:
                    session.config.args = [str(TESTS / f"test_{module}.py")]
                    return _become(module, code)
                passed = os.waitpid(child, 0)[1] == 0
                if not (name or passed):
                    pytest.exit(f"the tests of {module} fail with no mutation", 1)
                tried += bool(name)
                survivors += [name] if name and passed else []
            explained = {name for name, reason in self._explained.get(module, {}).items() if reason}
            print(f"{module}: {tried} mutants, {len(survivors)} survive", flush=True)
            complaints += [f"unexplained in {module}: {name}" for name in survivors if name not in explained]
            complaints += [f"listed, but no survivor in {module}: {name}" for name in explained - set(survivors)]
        pytest.exit("\n".join(["", *complaints]) if complaints else "every survivor is explained", int(any(complaints)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo:
            os._exit(1)

    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if session.testsfailed or not session.items:
            os._exit(1)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        os._exit(exitstatus)


def _skip_shrinking() -> None:
    from hypothesis import Phase, settings

    settings.register_profile("mutation", settings(), phases=[Phase.explicit, Phase.generate], database=None)
    settings.load_profile("mutation")


def _warm_up(module: str) -> None:
    """Load the libraries that the tests need, and forget the project, which each fork imports anew."""
    importlib.import_module(f"tests.safety.test_{module}")
    for name in [name for name in sys.modules if name.startswith(("rtctl", "tests.safety"))]:
        del sys.modules[name]


def _become(module: str, code: CodeType) -> None:
    signal.setitimer(signal.ITIMER_PROF, CPU_LIMIT_S)
    mutant = sys.modules[f"rtctl_safety.{module}"] = ModuleType(f"rtctl_safety.{module}")
    mutant.__file__ = code.co_filename
    try:
        exec(code, vars(mutant))
    except Exception:
        os._exit(1)


def main() -> int:
    known = sorted(path.stem for path in PACKAGE.glob("[!_]*.py"))
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"there is no module {', '.join(unknown)}; there are {', '.join(known)}")
    os.environ |= {"NUMBA_DISABLE_JIT": "1", "OPENBLAS_NUM_THREADS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    options = ["-s", "--assert=plain", "-p", "no:terminal", "-p", "no:cacheprovider", str(TESTS)]
    return pytest.main(options, [Campaign(sys.argv[1:] or known)])


if __name__ == "__main__":
    sys.exit(main())
