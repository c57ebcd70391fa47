"""Reads the formulas in the operator families and translates them to C++.

A formula is a Python function over single elements. Every value in it has the one type V, which
may be a vector; comparisons give masks. A test of `libm.any(mask)` is the same for a whole vector.
If a formula has any other `if`, or a loop, it branches: its code then keeps a mask of the lanes
that are live, and skips a block when none is.
The build loads this file by itself, so it imports nothing from the package.
"""

from __future__ import annotations

import ast
import hashlib
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

VALUE, MASK = "value", "mask"
ARITHMETIC = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
BITWISE = {ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"}
BY_FUNCTION = {ast.Div: "divide", ast.LShift: "shift_left", ast.RShift: "shift_right"}
COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
# Methods that ask about the type, and are answered when the kernel is compiled.
TYPE_TESTS = {
    "is_complex": "kIsComplex<V>",
    "is_floating_point": "kIsFloat<V>",
    "is_bool": "kIsBool<V>",
}
LIBM_MASKS = {"isnan", "isinf", "isfinite", "signbit"}
LIBM_CHEAP = LIBM_MASKS | {"abs", "copysign", "floor", "ceil", "trunc", "rint", "multiply_add"}


@dataclass
class Formula:
    name: str
    family: str
    definition: ast.FunctionDef
    decorator: str  # pointwise, reduction, derivative or formula
    options: dict[str, ast.expr]
    constants: dict[str, Any]
    parameters: dict[str, str]
    dtypes: int = 0
    # Filled in by translation.
    code: str = ""
    returns: str = ""
    outputs: int = 1
    branches: bool = False
    costly: bool = False
    callees: list[Formula] = field(default_factory=list)
    combine: Formula | None = None
    identity: str = ""

    @property
    def identifier(self) -> str:
        return "formula_" + self.name.replace(".", "_by_")

    @property
    def is_polynomial(self) -> bool:
        """Whether it only adds and multiplies its arguments, and their conjugates."""
        body = self.code.partition(") {")[2]
        calls = set(re.findall(r"[\w<>]+(?=\()", body)) - {"V", "conj", "multiply_add"}
        return self.outputs == 1 and not calls and not re.search(r"[?<>!&|^~]|==", body)

    def with_callees(self) -> Iterator[Formula]:
        """Everything that this formula needs, in the order that C++ wants it defined."""
        for callee in self.callees:
            yield from callee.with_callees()
        yield self


def evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """The value of an expression made of `names` and literals, or None."""
    if any(isinstance(part, ast.Name) and part.id not in names for part in ast.walk(node)):
        return None
    return eval(ast.unparse(node), {"__builtins__": {}}, names)


def literal(number: complex) -> str:
    if isinstance(number, int):
        return f"int64_t({int(number)})"
    if isinstance(number, complex):
        return f"Complex<double>({literal(number.real)}, {literal(number.imag)})"
    if math.isnan(number):
        return "double(NAN)"
    return repr(number).replace("inf", "HUGE_VAL")


class Library:
    """All the formulas under a folder of subjects. No two families may share a file name."""

    def __init__(self, folder: Path, flags: Mapping[str, Any]) -> None:
        self.flags = {name: value for name, value in flags.items() if isinstance(value, int)}
        self.rules = flags  # the functions among them are those that the declarations obey too
        self.formulas: dict[str, Formula] = {}
        self.methods: dict[str, Formula] = {}
        self.constants: dict[str, dict[str, Any]] = {}
        self.paths = {path.stem: path for path in sorted(folder.glob("*/[!_]*.py"))}
        for family in self.paths:
            self.read_family(family)

    def read_family(self, family: str) -> dict[str, Any]:
        """Takes in a family's formulas, once, and returns its constants."""
        if family in self.constants:
            return self.constants[family]
        path = self.paths[family]
        constants = self.constants[family] = {"math": math, **self.flags}
        for node in ast.parse(path.read_bytes(), str(path)).body:
            if isinstance(node, ast.ImportFrom) and node.level in (1, 2):  # within the folder
                source = (node.module or "").rpartition(".")[2]
                known = self.read_family(source) if source in self.paths else {}
                imported = (alias for alias in node.names if alias.name in known)
                constants |= {alias.asname or alias.name: known[alias.name] for alias in imported}
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                if (value := evaluate(node.value, constants)) is not None:
                    constants[node.targets[0].id] = value
            elif isinstance(node, ast.FunctionDef):
                for decorator in node.decorator_list:
                    self.read_declaration(family, node, decorator, constants)
        return constants

    def read_declaration(
        self, family: str, node: ast.FunctionDef, decorator: ast.expr, constants: dict[str, Any]
    ) -> None:
        call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
        owner, _, kind = ast.unparse(call.func).rpartition(".")
        options = {keyword.arg or "": keyword.value for keyword in call.keywords}
        parameters = {
            argument.arg: MASK if ast.unparse(argument.annotation or node) == "Mask" else VALUE
            for argument in node.args.args + node.args.kwonlyargs
        }
        formula = Formula(node.name, family, node, kind, options, constants, parameters)
        if kind == "derivative" and owner in self.formulas:
            settings = {name: ast.literal_eval(value) for name, value in options.items()}
            differentiated = map(ast.literal_eval, call.args)
            formula.name = self.rules["derivative_kernel"](owner, *differentiated, **settings)
            formula.dtypes = self.flags["FLOAT"]
            if formula.name is None:
                return
        elif kind in ("pointwise", "reduction", "formula"):
            given = options.get("dtypes")
            categories = evaluate(given, constants) if given else self.flags["ANY_DTYPE"]
            traits = sum(evaluate(flags, constants) for flags in call.args[:1])
            formula.dtypes = self.rules["computed_categories"](traits, categories)
        else:
            return
        if self.formulas.setdefault(formula.name, formula) is not formula:
            raise SyntaxError(f"{family}.py: there is already a formula named {formula.name}")
        if kind == "pointwise":
            public_name = ast.literal_eval(options["name"]) if "name" in options else node.name
            self.methods[public_name] = formula

    def translated(self, formula: Formula) -> Formula:
        if not formula.code:
            Translator(self, formula).translate()
        return formula

    def kernels(self) -> list[Formula]:
        return [self.translated(f) for f in self.formulas.values() if f.decorator != "formula"]

    def digest(self) -> str:
        """Changes whenever the kernels would."""
        text = [
            (kernel.dtypes, kernel.identity, [used.code for used in kernel.with_callees()])
            for kernel in self.kernels()
        ]
        return hashlib.sha256(repr(text).encode()).hexdigest()[:16]


class Translator:
    """Turns one formula into a C++ function template."""

    def __init__(self, library: Library, formula: Formula) -> None:
        self.library, self.formula = library, formula
        self.variables = dict(formula.parameters)
        self.depth = 0  # of blocks with a mask of their own
        self.loops: list[int] = []  # the depths of the enclosing loops' bodies

    @property
    def live(self) -> str:
        return f"live{self.depth}"

    def refuse(self, node: ast.AST, reason: str = "a formula cannot hold") -> NoReturn:
        place = f"{self.formula.family}.py:{getattr(node, 'lineno', '')}"
        raise SyntaxError(f"{place}: {reason} `{ast.unparse(node)[:80]}`")

    def require_kernel_only(self, node: ast.AST) -> None:
        if self.formula.decorator == "derivative":
            self.refuse(node, "a fused derivative also runs on tensors, so it cannot hold")

    def translate(self) -> None:
        formula = self.formula
        self.block(formula.definition.body)  # which finds whether it branches
        formula.callees.clear()
        body = self.block(formula.definition.body)
        types = {VALUE: "V", MASK: "Mask<V>"}
        declared = {
            name: f"[[maybe_unused]] {types[kind]} {name}_" for name, kind in self.variables.items()
        }
        parameters = ", ".join(declared.pop(name) for name in formula.parameters)
        result = (
            types[formula.returns] if formula.outputs == 1 else f"std::array<V, {formula.outputs}>"
        )
        if formula.branches:
            parameters = f"[[maybe_unused]] Mask<V> live0, {parameters}"
            body = [f"{result} result{{}};", *body, "return result;"]
        lines = [f"{local}{{}};" for local in declared.values()] + body
        if formula.decorator == "reduction":
            formula.combine = self.use(
                self.library.formulas[ast.unparse(formula.options["combine"])]
            )
            start = evaluate(formula.options["identity"], formula.constants)
            is_extreme = math.isinf(start)
            formula.identity = (
                f"extreme<V>({int(start > 0)})" if is_extreme else f"splat<V>({start})"
            )
        inlining = "RL_CALLED" if formula.branches else "RL_INLINE"
        head = f"template <class V>\n{inlining} {result} {formula.identifier}({parameters}) {{"
        formula.code = "\n  ".join([head, *lines]) + "\n}\n"

    def use(self, callee: Formula) -> Formula:
        self.formula.callees.append(self.library.translated(callee))
        self.formula.branches |= callee.branches
        self.formula.costly |= callee.costly
        return callee

    # ---- Statements ----

    def block(self, statements: list[ast.stmt]) -> list[str]:
        lines: list[str] = []
        for index, statement in enumerate(statements):
            if isinstance(statement, ast.If) and (test := self.type_test(statement.test)):
                # What follows a return goes in the other branch, where it need not compile.
                returns = isinstance(statement.body[-1], ast.Return)
                otherwise = statement.orelse + (statements[index + 1 :] if returns else [])
                lines += [f"if constexpr ({test}) {{", *self.block(statement.body), "} else {"]
                lines += [*self.block(otherwise), "}"]
                if returns:
                    break
            else:
                lines += self.statement(statement)
            may_end = any(isinstance(part, (ast.Return, ast.Break)) for part in ast.walk(statement))
            if self.formula.branches and may_end and (rest := statements[index + 1 :]):
                return [*lines, f"if (any({self.live})) {{", *self.block(rest), "}"]
        return lines

    def inner_block(self, lanes: str, statements: list[ast.stmt], survivors: str) -> list[str]:
        """Runs for the mask `lanes`, and adds those that reach its end to the mask `survivors`."""
        self.depth += 1
        live, lines = self.live, self.block(statements)
        self.depth -= 1
        head = f"if (Mask<V> {live} = Mask<V>({lanes}); any({live})) {{"
        return [head, *lines, f"{survivors} |= {live};", "}"]

    def shared_test(self, node: ast.expr) -> str | None:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="libm"), attr="any"), args=[mask]):
                return f"any({self.mask(mask)})"
        return None

    def choice(self, node: ast.If) -> list[str]:
        if test := self.shared_test(node.test):
            otherwise = ["} else {", *self.block(node.orelse)] if node.orelse else []
            return [f"if ({test}) {{", *self.block(node.body), *otherwise, "}"]
        self.formula.branches = True
        live, test, after = self.live, f"test{self.depth}", f"after{self.depth}"
        return [
            f"{{ const Mask<V> {test} = {self.mask(node.test)}; Mask<V> {after}{{}};",
            *self.inner_block(f"{live} & {test}", node.body, after),
            *self.inner_block(f"{live} & !{test}", node.orelse, after),
            f"{live} = {after}; }}",
        ]

    def loop(self, head: str, statements: list[ast.stmt]) -> list[str]:
        """It ends when no lane is left in it."""
        self.formula.branches = True
        outer = self.live
        self.depth += 1
        self.loops.append(self.depth)
        live, left, lines = self.live, f"left{self.depth}", self.block(statements)
        self.depth = self.loops.pop() - 1
        start = f"{{ Mask<V> {live} = {outer}, {left}{{}};"
        end = f"if (!any({live})) break; }} {outer} = Mask<V>({live} | {left}); }}"
        return [start, head, *lines, end]

    def returning(self, values: list[str]) -> list[str]:
        if not self.formula.branches:
            return [f"return {{{', '.join(values)}}};" if values[1:] else f"return {values[0]};"]
        places = [f"result[{i}]" for i in range(len(values))] if values[1:] else ["result"]
        lines = [f"{place} = {self.live} ? {x} : {place};" for place, x in zip(places, values)]
        return [*lines, f"{self.live} = Mask<V>{{}};"]

    def type_test(self, node: ast.expr) -> str | None:
        match node:
            case ast.Call(func=ast.Attribute(attr=method)) if method in TYPE_TESTS:
                return TYPE_TESTS[method]
            case ast.UnaryOp(op=ast.Not(), operand=operand) if test := self.type_test(operand):
                return f"!{test}"
            case ast.BoolOp(op=op, values=values) if all(tests := [*map(self.type_test, values)]):
                return f"({(' && ' if isinstance(op, ast.And) else ' || ').join(map(str, tests))})"
        return None

    def statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Expr(value=ast.Constant()):
                return []
            case ast.Return(value=ast.Tuple(elts=values)):
                self.formula.returns, self.formula.outputs = VALUE, len(values)
                return self.returning([*map(self.value, values)])
            case ast.Return(value=ast.expr() as value):
                self.formula.returns = self.formula.returns or self.expression(value)[1]
                return self.returning([self.as_kind(value, self.formula.returns)])
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                return self.assign(targets, values)
            case ast.Assign(targets=[target], value=value):
                return self.assign([target], [value])
            case ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=value):
                combined = ast.BinOp(ast.Name(name, ast.Load()), op, value)
                return self.assign([target], [ast.copy_location(combined, node)])
        self.require_kernel_only(node)
        match node:
            case ast.If():
                return self.choice(node)
            case ast.While(test=test, body=body, orelse=[]):
                if shared := self.shared_test(test):
                    return [f"while ({shared}) {{", *self.block(body), "}"]
                return self.loop("for (;;) {", [ast.If(test, body, [ast.Break()])])
            case ast.For(target=ast.Name(id=name), iter=source, body=body, orelse=[]):
                self.variables[name] = VALUE
                return self.loop(self.loop_head(name, source), body)
            case ast.Break():
                return [f"left{self.loops[-1]} |= {self.live}; {self.live} = Mask<V>{{}};"]
        self.refuse(node)

    def loop_head(self, name: str, source: ast.expr) -> str:
        """A loop runs over a constant range, or a constant table of numbers."""
        items = evaluate(source, {"range": range, **self.formula.constants})
        if items is None:
            self.refuse(source, "a loop needs constant bounds, not")
        if isinstance(items, range):
            test = f"item {'<' if items.step > 0 else '>'} {items.stop}"
            head = f"int item = {items.start}; {test}; item += {items.step}"
        else:
            head = f"double item : {{{', '.join(literal(float(item)) for item in items)}}}"
        return f"for ({head}) {{ {name}_ = splat<V>(item);"

    def assign(self, targets: list[ast.expr], values: list[ast.expr]) -> list[str]:
        computed, stored = [], []
        for index, (target, value) in enumerate(zip(targets, values, strict=True)):
            if not isinstance(target, ast.Name):
                self.refuse(target)
            kind = self.variables.setdefault(target.id, self.expression(value)[1])
            computed.append(f"const auto new{index} = {self.as_kind(value, kind)};")
            kept = f"{self.live} ? new{index} : {target.id}_" if self.depth else f"new{index}"
            stored.append(f"{target.id}_ = {kept};")
        return [" ".join(["{", *computed, *stored, "}"])]

    # ---- Expressions, as (code, kind) ----

    def as_kind(self, node: ast.expr, wanted: str) -> str:
        code, kind = self.expression(node)
        if kind == wanted:
            return code
        return f"({code} != V{{}})" if wanted == MASK else f"({code} ? splat<V>(1) : V{{}})"

    def value(self, node: ast.expr) -> str:
        return self.as_kind(node, VALUE)

    def mask(self, node: ast.expr) -> str:
        return self.as_kind(node, MASK)

    def constant(self, node: ast.expr) -> Any:
        names = {k: v for k, v in self.formula.constants.items() if k not in self.variables}
        return evaluate(node, names)

    def expression(self, node: ast.expr) -> tuple[str, str]:
        if isinstance(number := self.constant(node), (int, float, complex)):
            return f"splat<V>({literal(number)})", VALUE
        match node:
            case ast.Name(id=name) if name in self.variables:
                return f"{name}_", self.variables[name]
            case ast.Attribute(value=operand, attr="real" | "imag" as part):
                return f"{part}({self.value(operand)})", VALUE
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return f"V(-{self.value(operand)})", VALUE
            case ast.UnaryOp(op=ast.Invert(), operand=operand):
                code, kind = self.expression(operand)
                return f"(!{code})" if kind == MASK else f"V(~{code})", kind
            case ast.BinOp():
                return self.binary(node)
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return f"({self.value(left)} {COMPARISONS[type(op)]} {self.value(right)})", MASK
            case ast.Call():
                return self.call(node)
        self.require_kernel_only(node)
        match node:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return f"(!{self.mask(operand)})", MASK
            case ast.BoolOp(op=connective, values=values):
                symbol = " & " if isinstance(connective, ast.And) else " | "
                return f"Mask<V>({symbol.join(map(self.mask, values))})", MASK
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return f"({self.mask(test)} ? {self.value(body)} : {self.value(orelse)})", VALUE
        self.refuse(node)

    def binary(self, node: ast.BinOp) -> tuple[str, str]:
        op = type(node.op)
        (first, first_kind), (second, second_kind) = map(self.expression, (node.left, node.right))
        if op in BITWISE and first_kind == second_kind == MASK:
            return f"Mask<V>({first} {BITWISE[op]} {second})", MASK
        first, second = self.value(node.left), self.value(node.right)
        if symbol := ARITHMETIC.get(op) or BITWISE.get(op):
            return f"V({first} {symbol} {second})", VALUE
        if op in BY_FUNCTION:
            return f"{BY_FUNCTION[op]}({first}, {second})", VALUE
        if op is ast.Pow and self.constant(node.right) in (2, 3, 4):
            return f"V({' * '.join([first] * self.constant(node.right))})", VALUE
        self.refuse(node)

    def call(self, node: ast.Call) -> tuple[str, str]:
        arguments, callee = node.args, None
        match node.func:
            case ast.Attribute(value=ast.Name(id="libm"), attr=name):
                return self.call_libm(node, name)
            case ast.Attribute(value=receiver, attr="conj"):
                return f"conj({self.value(receiver)})", VALUE
            case ast.Attribute(value=receiver, attr=name):
                arguments, callee = [receiver, *arguments], self.library.methods.get(name)
            case ast.Name(id=name):
                callee = self.library.formulas.get(name)
        if callee is None or node.keywords or len(arguments) != len(callee.parameters):
            self.refuse(node, "a formula calls only formulas, with every argument by position:")
        if callee.decorator != "pointwise":
            self.require_kernel_only(node)
        passed = ", ".join(map(self.as_kind, arguments, callee.parameters.values()))
        lanes = f"{self.live}, " * self.use(callee).branches
        return f"{callee.identifier}<V>({lanes}{passed})", callee.returns

    def call_libm(self, node: ast.Call, name: str) -> tuple[str, str]:
        self.require_kernel_only(node)
        self.formula.costly |= name not in LIBM_CHEAP
        if name == "polynomial":
            terms = ", ".join(literal(float(term)) for term in self.constant(node.args[1]))
            return f"polynomial_from_highest({self.value(node.args[0])}, {terms})", VALUE
        code = f"{name}({', '.join(map(self.value, node.args))})"
        return code, MASK if name in LIBM_MASKS else VALUE


def structure(formula: Formula) -> str:
    """The class by which a loop template knows a formula."""
    masks = sum(1 << i for i, kind in enumerate(formula.parameters.values()) if kind == MASK)
    members = [
        f"static constexpr int kInputs = {len(formula.parameters)}, kOutputs = {formula.outputs};",
        f"static constexpr uint32_t kMasks = {masks};",
        f"static constexpr bool kReturnsMask = {str(formula.returns == MASK).lower()};",
        f"static constexpr bool kCostly = {str(formula.costly or formula.branches).lower()};",
        f"static constexpr bool kIsPolynomial = {str(formula.is_polynomial).lower()};",
        "template <class V, class... Values> RL_INLINE static auto apply(Values... values) "
        f"{{ return {formula.identifier}<V>({'V{} == V{}, ' * formula.branches}values...); }}",
    ]
    if formula.combine:
        members += [
            f"template <class V> RL_INLINE static V identity() {{ return {formula.identity}; }}",
            "template <class V> RL_INLINE static V combine(V a, V b) "
            f"{{ return {formula.combine.identifier}<V>(a, b); }}",
        ]
    return "\n  ".join([f"struct {formula.identifier}_kernel {{", *members]) + "\n};\n"


def definitions(kernels: list[Formula]) -> str:
    needed = {id(used): used.code for kernel in kernels for used in kernel.with_callees()}
    return "".join([*needed.values(), *map(structure, kernels)])
