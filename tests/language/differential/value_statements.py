"""Random statements, functions and classes on values. Each kernel draws a few types, so that its names often share."""

from language.differential.value_expressions import (
    FLOAT,
    INT,
    LONG,
    RECORD,
    SIDE,
    Array,
    Function,
    Sequence,
    Struct,
    ValueExpressions,
    holds_objects,
)

RESULTS, INEXACT_RESULTS = 500, 48  # slots that a thread has in `exact` and in `near`


def indented(lines):
    return ["    " + each for each in lines]


def is_small(type):
    if isinstance(type, Struct):
        return all(is_small(field) for _, field in type.fields)
    if isinstance(type, Sequence):
        return all(map(is_small, type.items))
    return not isinstance(type, Array) or sum(each or 3 for each in type.shape) <= 4


def count_leaves(type):
    parts = [field for _, field in type.fields] if isinstance(type, Struct) else getattr(type, "items", ())
    return 1 + sum(map(count_leaves, parts))


class ValueStatements(ValueExpressions):
    def __init__(self, seed, ragged, name):
        super().__init__(seed, ragged)
        self.name = name
        self.definitions = []  # lines above the function
        self.used = {"exact": 0, "near": 0}
        self.result = None  # the type that the helper at hand returns
        self.types = []
        self.is_tangled = self.chance(0.3)  # it has little but loops that assign and change its variables

    # Types

    def array_type(self):
        short = [(2,), (3,), (3,), (3,), (4,), (5,), (2, 2), (3, 3), (2, 3), (self.ragged,), (None,)]
        shape = self.pick(*short * 2, (4, 4), (20,), (70,), (70,), (LONG,), (LONG,), (9, 9))
        return Array(self.pick(INT, FLOAT), shape)

    def member_type(self):
        return self.pick(*self.types, *self.types, INT, FLOAT)

    def struct_type(self):
        """Its first field is a number, which its operators and methods work on."""
        bases = [each for each in self.types if isinstance(each, Struct) and each != RECORD]
        base = self.pick(*bases) if bases and self.chance(0.5) else None
        own = [] if base else [(self.fresh("f"), self.pick(INT, FLOAT))]
        own += [(self.fresh("f"), self.member_type()) for _ in range(self.pick(1, 1, 2))]
        type = Struct(self.fresh(f"Struct_{self.name}_"), (*(base.fields if base else ()), *own))
        first, *others = names = [name for name, _ in type.fields]
        rest = ", ".join(f"self.{name}" for name in others)
        lines = [f"def __init__(self, {', '.join(names)}):"]
        if base:
            lines += [f"    super().__init__({', '.join(names[: len(base.fields)])})"]
        lines += [f"    self.{name} = {name}" for name, _ in own]
        lines += ["def __add__(self, other):", f"    return {type.name}(self.{first} + other.{first}, {rest})"]
        lines += ["def __neg__(self):", f"    return {type.name}(-self.{first}, {rest})"]
        if not base:
            lines += ["def itself(self):", "    return self", "def bump(self, by):", f"    self.{first} += by"]
            if self.chance(0.5):
                lines += ["def __iadd__(self, other):", f"    self.bump(other.{first})", "    return self"]
        self.definitions += [f"class {type.name}({base.name if base else ''}):", *indented(lines)]
        return type

    def draw_types(self):
        if self.chance(0.8):
            self.types += [self.array_type() for _ in range(1 if self.is_tangled else self.pick(1, 1, 2))]
        while not self.types or (len(self.types) < (2 if self.is_tangled else 4) and self.chance(0.5)):
            kind = self.pick(*["list", "struct"] * 4, "tuple", "tuple", "record")
            if kind == "list":
                self.types.append(Sequence((self.member_type(),) * self.pick(2, 2, 3), True))
            elif kind == "tuple":
                self.types.append(Sequence((self.member_type(), self.member_type()), False))
            else:
                self.types.append(self.struct_type() if kind == "struct" else RECORD)

    # Names

    def depth(self):
        return self.pick(0, 1, 1, 1, 2)

    def declare(self, type, stem="v"):
        self.variables.append((self.fresh(stem), type))
        return self.variables[-1][0]

    def new_variable(self):
        type = self.pick(*self.types * 4, INT, FLOAT)
        value = self.value(type, self.depth())
        return [f"{self.declare(type)} = {value}"]

    def slots(self):
        """The names, items and fields that can be given another value."""
        found = list(self.variables) * 2
        for text, type in self.held(lambda each: self.may_change_objects and holds_objects(each)):
            if isinstance(type, Struct):
                found += [(f"{text}.{name}", field) for name, field in type.fields]
            elif type.is_list:
                found += [(f"{text}[{self.index(len(type.items))}]", type.items[0])] * 2
        for text, _ in self.held(lambda each: each == RECORD):
            found += [(f"{text}.{name}", field) for name, field in RECORD.fields]
        return found

    def assignment(self):
        slots = self.slots()
        if not slots:
            return []
        target, type = self.pick(*slots)
        others = [text for text, each in slots if each == type and text != target]
        if others and self.chance(0.35):
            other = self.pick(*others)
            if self.chance(0.15):
                return [f"{target} = {other} = {self.value(type, 1)}"]
            return [f"{target}, {other} = {other}, {target if self.chance(0.6) else self.value(type, 1)}"]
        if (type in (INT, FLOAT) or (isinstance(type, Struct) and type != RECORD)) and self.chance(0.4):
            return [f"{target} += {self.value(type, self.depth())}"] * (self.may_change_objects or type in (INT, FLOAT))
        return [f"{target} = {self.value(type, self.depth())}"]

    def unpacking(self):
        found = self.held(lambda each: isinstance(each, Sequence))
        if not found:
            return []
        type = self.pick(*found)[1]
        value = self.value(type, 1)
        return [f"{', '.join(map(self.declare, type.items))}, = {value}"]

    # Changes

    def overlapping_store(self, text, shape):
        patterns = ["{0}[1:] = {0}[:-1]", "{0}[:-1] = {0}[1:]", "{0}[1:] += {0}[:-1]", "{0}[:] = {0}[::-1]"]
        patterns += ["{0}[1:-1] = {0}[:-2] + {0}[2:]", "{0}[:] = {0} - {0}[::-1]"]
        patterns += ["{0}[:] = {0}.T", "{0}[...] += {0}.T", "{0}[0] = {0}[:, -1]"] * (shape == (shape[0],) * 2)
        return [self.pick(*patterns).format(text)]

    def change_array(self):
        found = self.held(lambda each: isinstance(each, Array)) * 4 + self.argument_rows(self.pick(INT, FLOAT))[:1]
        if not found:
            return []
        text, type = self.pick(*found)
        element, kind = type.element, self.pick(*["element"] * 4, *["whole"] * 3, "overlap", "part", "other")
        if type.shape == (None,) or kind == "whole":
            is_name = (text, type) in self.variables
            target, sign = text + self.pick("[:]", "[...]", *[""] * 3 * is_name), self.pick("+=", "-=", "*=", "=")
            sign = "+=" if target == text and sign == "=" else sign
            value = self.pick("2", "-1") if sign == "*=" else self.operand(type, self.depth())
            return [f"{target} {sign} {value}"]
        if kind == "element":
            return [f"{text}[{', '.join(map(self.index, type.shape))}] {self.pick('=', '+=')} {self.value(element, 1)}"]
        if kind == "overlap":
            return self.overlapping_store(text, type.shape)
        if kind == "part":
            part = Array(element, (self.pick(*[None] * 2, *range(1, min(*type.shape, 5) + 1)),))
            return [f"{self.view_of(text, type, part.shape)}[:] {self.pick('=', '-=')} {self.operand(part, 1)}"]
        pattern = self.pick("{0}.sort()", "{0}.fill({1})", "{0}[{0} > 1] = {1}", "np.add({0}, {1}, {0})")
        return [pattern.format(text, self.value(element, 0))]

    def change_object(self):
        found = self.held(lambda each: (self.may_change_objects and holds_objects(each)) or each == RECORD)
        if not found:
            return self.change_array()
        text, type = self.pick(*found)
        if type == RECORD:
            row, other = self.operand(Array(FLOAT, (3,)), 1), self.value(RECORD, 0)
            whole = [f"records[i, {self.index(2)}] = {other}"] * self.has_arguments
            if self.has_arguments and self.chance(0.3):
                name = self.fresh("copy")
                changes = [f"{name}.x -= {self.value(FLOAT, 1)}", f"{name}.v[1] = {other}.n", f"{other}.n = 7"]
                return [f"{name} = {text}.copy()", *changes, f"records[i, {self.index(2)}] = {name}"]
            return [self.pick(f"{text}.v[:] += {row}", f"{text}.n += 1", *whole)]
        if isinstance(type, Struct):
            return [f"{text}.bump({self.value(type.fields[0][1], 1)})"]
        if not type.is_list:
            return []
        if self.chance(0.7):
            return [f"{text}[{self.index(len(type.items))}] = {self.value(type.items[0], 1)}"]
        return [self.pick(f"{text}.reverse()", f"{text}[:] = {self.value(type, 1)}")]

    def growing_list(self):
        """A list's length must be known when compiling, so it changes only while no other list could be this one."""
        lists = [each for each in self.types if isinstance(each, Sequence) and each.is_list]
        type = self.pick(*lists) if lists else Sequence((self.member_type(),) * 2, True)
        name, alias, counter, item = self.fresh("v"), self.fresh("alias"), self.fresh("j"), type.items[0]
        lines = [f"{name} = []", f"{alias} = {name}", f"for {counter} in range({len(type.items)}):"]
        lines += [f"    {self.pick(name, alias)}.append({self.within(counter, INT, lambda: self.value(item, 1))})"]
        self.variables.append((name, type))
        if self.chance(0.6):
            value, at = self.value(item, 1), self.pick(0, 1, -1)
            lines += [
                self.pick(f"{alias}.insert({at}, {value})", f"{name} += [{value}]", f"{alias}.extend(({value},))")
            ]
            lines += [f"{self.declare(item)} = {self.pick(name, alias)}.pop({self.pick('', 0, 1, -2)})"]
        return lines

    def call_statement(self):
        if not self.callable():
            return self.assignment()
        function = self.pick(*self.callable())
        call = self.call(function, self.pick(0, 0, 1))
        targets = [name for name, type in self.variables if type == function.result]
        return [f"{self.pick(*targets) if targets and self.chance(0.6) else self.declare(function.result)} = {call}"]

    # Results

    def reserve(self, results, count):
        """The first of so many slots, or None."""
        first = self.used[results]
        if not self.has_arguments or first + count > (RESULTS if results == "exact" else INEXACT_RESULTS):
            return None
        self.used[results] += count
        return first

    def report(self, text, type, results="exact"):
        if isinstance(type, Struct):
            return [line for name, field in type.fields for line in self.report(f"{text}.{name}", field)]
        if isinstance(type, Sequence):
            return [line for at, item in enumerate(type.items) for line in self.report(f"{text}[{at}]", item)]
        shape = type.shape if isinstance(type, Array) else (1,)
        size = (shape[0] or 3) * ((*shape, 1))[1]
        first = self.reserve(results, size)
        if first is None:
            return []
        if not isinstance(type, Array):
            return [f"{results}[i, {first}] = {text}"]
        end = first + size if shape[0] else f"{first} + len({text})"
        return [f"{results}[i, {first}:{end}] = {text}{'.flatten()' * (len(shape) - 1)}"]

    def report_expression(self):
        type = self.pick(self.some_array(self.pick(INT, FLOAT)), INT, FLOAT)
        return self.report(self.value(type, 2), type)

    def report_inexact(self):
        """Nothing reads these. A matrix is finite and has a heavy diagonal, since LAPACK pivots in another order."""
        side = self.random.randint(1, SIDE)
        square, row = Array(FLOAT, (side, side)), Array(FLOAT, (side,))
        matrix = f"({self.value(Array(INT, square.shape), 1)} % 7 - 3 + np.eye({side}) * {self.pick(14, -14)})"
        matrix += self.pick("", ".T", "[::-1]")
        points = f"np.cumsum({self.value(Array(INT, row.shape), 0)} % 3 + 0.5)"
        text, type = self.pick(
            (f"np.linalg.det({matrix})", FLOAT),
            (f"np.linalg.inv({matrix})", square),
            (f"np.linalg.solve({matrix}, {self.value(Array(INT, row.shape), 1)})", row),
            (f"np.linalg.norm({self.value(self.some_array(FLOAT), 1)})", FLOAT),
            (f"np.interp({self.value(row, 1)}, {points}, {self.value(row, 0)})", row),
            (f"np.{self.pick('sqrt', 'tanh')}({self.value(row, 1)}) / {self.value(Array(INT, row.shape), 0)}", row),
            (f"np.mean({self.value(self.some_array(FLOAT), 1)})", FLOAT),
        )
        return self.report(text, type, "near")

    # Control flow

    def block(self, depth, in_loop, declared=()):
        outer = self.variables, self.fixed, self.functions
        self.variables, self.fixed, self.functions = [*self.variables], [*self.fixed, *declared], [*self.functions]
        lines = [line for _ in range(self.pick(1, 2, 2, 3)) for line in self.statement(depth, in_loop)]
        self.variables, self.fixed, self.functions = outer
        return indented(lines or ["pass"])

    def branch(self, depth, in_loop):
        lines = [f"if {self.condition()}:", *self.block(depth, in_loop)]
        return lines + (["else:", *self.block(depth, in_loop)] if self.chance(0.4) else [])

    def loop(self, depth, in_loop):
        name, kind = self.fresh("j"), self.pick("range", "range", "constant", "while", "items")
        lines, declared = [f"for {name} in range({3 if kind == 'constant' else self.unknown(4)}):"], [(name, INT)]
        found = self.held(
            lambda each: (
                (isinstance(each, Sequence) and len(set(each.items)) == 1)
                or (isinstance(each, Array) and 0 < (each.shape[0] or 0) <= SIDE)
            )
        )
        if kind == "while":
            lines = [f"{name} = {self.unknown(3)}", f"while {name} < 3:", f"    {name} += 1"]
        elif kind == "items" and found:
            (text, type), item = self.pick(*found), self.fresh("item")
            lines = [f"for {name}, {item} in enumerate({text}):"]
            declared.append((item, self.row_of(type) if isinstance(type, Array) else type.items[0]))
        lines += self.block(depth, True, declared)
        return lines + (["else:", *self.block(0, in_loop)] if self.chance(0.1) else [])

    def leave(self):
        return f"return {self.value(self.result, self.depth())}" if self.result else "return"

    def jump(self, in_loop):
        return [f"if {self.unknown(3)} == 0:", "    " + self.pick(*["break", "continue"] * 2 * in_loop, self.leave())]

    def statement(self, depth, in_loop):
        if depth and self.chance(0.4):
            return self.pick(self.branch, self.loop, self.loop)(depth - 1, in_loop)
        if self.chance(0.12 if in_loop else 0.15 if self.result else 0.02):
            return self.jump(in_loop)
        kinds = [self.assignment] * 8 + [self.change_array] * 5 + [self.change_object] * 3 + [self.new_variable] * 2
        if self.is_tangled:
            return self.pick(*kinds, self.call_statement)()
        kinds += [self.call_statement] * 2 + [self.unpacking, self.growing_list, self.report_expression]
        return self.pick(*kinds, self.pick(self.report_inexact, self.closure))()

    # Functions

    def function_lines(self, function, make_body, sees=(), first="key"):
        outer = self.variables, self.fixed, self.functions, self.result, self.has_arguments, self.may_change_objects
        self.variables, self.fixed, self.functions = [], [*sees], [*self.functions]
        self.result, self.may_change_objects = function.result, function.changes_objects
        self.has_arguments = self.has_arguments and bool(sees)
        parameters = [self.declare(type, "p") for type in function.parameters]
        lines = [f"def {function.name}({', '.join([first, *parameters])}):", *indented(make_body())]
        self.variables, self.fixed, self.functions, self.result, self.has_arguments, self.may_change_objects = outer
        return lines

    def signature(self, stem, types, changes_objects):
        """Only the kernel can make a record, so a function that needs one takes one."""
        result = self.pick(*types * 3, INT, FLOAT)
        parameters = (result, *(self.pick(*types, INT, FLOAT) for _ in range(self.pick(0, 1, 1))))
        return Function(
            self.fresh(f"{stem}_{self.name}_"), parameters + (RECORD,) * (RECORD in self.types), result, changes_objects
        )

    def helper(self):
        function = self.signature("helper", self.types, True)
        self.definitions += self.function_lines(
            function, lambda: [*self.statement(1, False), *self.statement(0, False), self.leave()]
        )
        self.functions.append(function)

    def closure(self):
        if self.result:
            return []
        function = self.signature("inner", self.types, False)
        lines = self.function_lines(function, lambda: [*self.change_array(), self.leave()], self.variables + self.fixed)
        self.functions.append(function)
        return lines

    def recursive_body(self, callee, kind):
        def again():
            values = ", ".join(self.value(type, self.pick(0, 1)) for type in callee.parameters)
            return f"{callee.name}(key >> 1, depth - {self.pick(1, 1, 2)}, {values})"

        lines = ["if depth <= 0:", "    " + self.leave(), *self.statement(0, False)]
        if kind == "tail":
            return [*lines, f"return {again()}"]
        for _ in range(1 + (kind == "tree")):
            call = again()
            lines += [f"{self.declare(callee.result)} = {call}", *self.statement(0, False)]
        return [*lines, self.leave()]

    def recursive_helper(self):
        """krn does not let it change a list or a struct that it is passed, so it changes none. Its values are small,
        since each has room for every depth."""
        kind = self.pick("tail", "tree", "line", "mutual")
        types, self.types = self.types, [each for each in self.types if is_small(each) and count_leaves(each) <= 16]
        self.types = self.types or [Array(FLOAT, (2,))]
        functions, self.functions = self.functions, []
        function = self.signature("recursive", self.types, False)
        partner = Function(function.name + "_partner", function.parameters, function.result)
        pairs = [(function, partner), (partner, function)] if kind == "mutual" else [(function, function)]
        for caller, callee in pairs:
            self.definitions += self.function_lines(
                caller, lambda callee=callee: self.recursive_body(callee, kind), first="key, depth"
            )
        self.types, self.functions = types, functions
        depth = self.unknown(4 if kind == "tree" else self.pick(4, 4, 4, 100))
        entry = Function(function.name + "_entry", function.parameters, function.result)
        self.definitions += [f"def {entry.name}(key, *values):", f"    return {function.name}(key, {depth}, *values)"]
        return entry

    def function(self, parameters):
        """The whole of one kernel's work. Most of its variables, and its thread's arrays, are its results."""
        self.draw_types()
        for _ in range(self.pick(0, 0, 1, 1, 2)):
            self.helper()
        recursive = self.recursive_helper() if self.chance(0.15) else None
        lines = [line for _ in range(self.pick(2, 3, 4)) for line in self.new_variable()]
        if recursive:
            call = self.call(recursive, 0)
            lines += [f"{self.declare(recursive.result)} = {call}"]
        if self.is_tangled:
            lines += [f"for _ in range({self.unknown(3)} + 2):"]
            lines += self.block(1, True) + self.block(1, True)
        for _ in range(1 if self.is_tangled else self.pick(2, 3, 4)):
            lines += self.statement(2, False)
        lines += [line for each in self.variables if self.chance(0.8) for line in self.report(*each)]
        return [*self.definitions, f"def {self.name}({parameters}):", *indented(lines)]
