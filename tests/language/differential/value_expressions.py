"""Random expressions of arrays, lists, tuples and structs. Plain Python runs the same text.

A number is an int64 or a float64. Every float is a multiple of a quarter, and one factor of each product is whole, so
no sum depends on its order or on fusing.
"""

import random
from dataclasses import dataclass

INT, FLOAT = "int64", "float64"
SHORT, SIDE, LONG = 8, 4, 150  # the extents of the arguments that a thread owns a row or a square of
LONGEST_COPIED = 128  # krn stores a longer array under overlap only if it is shifted or mirrored


@dataclass(frozen=True)
class Array:
    element: str
    shape: tuple  # (None,) for a slice of up to 3 elements that the edge may cut


@dataclass(frozen=True)
class Sequence:
    items: tuple
    is_list: bool


@dataclass(frozen=True)
class Struct:
    name: str
    fields: tuple  # (name, type)


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple
    result: object
    changes_objects: bool = False


RECORD = Struct("record", (("x", FLOAT), ("n", INT)))  # an element of `records`, which also has the array field `v`


def holds_objects(type):
    if isinstance(type, Sequence):
        return type.is_list or any(map(holds_objects, type.items))
    return isinstance(type, Struct) and type != RECORD


class ValueExpressions:
    def __init__(self, seed, ragged):
        self.random = random.Random(seed)
        self.ragged = ragged  # the length of a row of `ragged_int64` and `ragged_float64`
        self.variables, self.fixed, self.functions = [], [], []  # (name, type); only the variables may be assigned
        self.has_arguments = True
        self.may_change_objects = True  # a closure or a comprehension cannot change those of the function around it
        self.names = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def unknown(self, count):
        """From 0 to below the count, and known only when the kernel runs."""
        counters = [name for name, _ in self.fixed if name[0] == "j"]
        step = f" + {self.pick(*counters)}" if counters and self.chance(0.7) else ""
        return f"((key >> {self.random.randrange(24)}){step}) % {count}"

    def index(self, count):
        return self.unknown(count) if self.chance(0.35) else str(self.random.randrange(-count, count))

    def condition(self):
        if self.chance(0.8):
            return f"{self.unknown(self.pick(2, 2, 3))} == 0"
        type = self.pick(INT, FLOAT)
        if self.chance(0.6):
            return f"{self.value(type, 0)} {self.pick('<', '>=', '!=')} {self.value(type, 0)}"
        if self.chance(0.5):
            return f"({self.mask(self.some_array(type), 0)}).{self.pick('any', 'all')}()"
        return f"{self.pick('any', 'all')}({self.generator(type, '{} > 0')})"

    # What names hold

    def parts(self, text, type):
        yield text, type
        if isinstance(type, Struct):
            for name, field in type.fields:
                yield from self.parts(f"{text}.{name}", field)
        elif isinstance(type, Sequence) and len(set(type.items)) == 1:
            yield from self.parts(f"{text}[{self.index(len(type.items))}]", type.items[0])
        elif isinstance(type, Sequence):
            for at, item in enumerate(type.items):
                yield from self.parts(f"{text}[{at}]", item)

    def held(self, test):
        return [part for each in self.variables + self.fixed for part in self.parts(*each) if test(part[1])]

    def arrays(self, element):
        return self.held(lambda type: isinstance(type, Array) and type.element == element and type.shape[0])

    def argument_rows(self, element):
        shapes = {"short": (SHORT,), "square": (SIDE, SIDE), "long": (LONG,), "ragged": (self.ragged,)}
        return [(f"{name}_{element}[i]", Array(element, shape)) for name, shape in shapes.items() if self.has_arguments]

    def cut(self, length, wanted):
        """A slice that takes this many of so many elements."""
        if length == wanted:
            return self.pick(":", "::-1") if wanted <= LONGEST_COPIED else ":"
        step = self.pick(*[each for each in (1, 1, 1, -1, 2, -2) if abs(each) * (wanted - 1) < length])
        reach = abs(step) * (wanted - 1)
        low = self.random.randrange(length - reach)
        if step < 0:
            return f"{low + reach}:{low - 1 if low else ''}:{step}"
        return f"{low or ''}:{low + reach + 1}" + f":{step}" * (step > 1)

    def view_of(self, text, source, shape):
        """None if the source has no view of that shape."""
        if shape == (None,):
            start = self.unknown(source.shape[-1] + 1)
            row = f"[{self.index(source.shape[0])}]" * (len(source.shape) - 1)
            return f"{text}{row}[{start}:{start} + 3]"
        if source.shape == shape and self.chance(0.7):
            return text
        if len(source.shape) == 2 and self.chance(0.4):
            text, source = f"{text}.T", Array(source.element, source.shape[::-1])
        if len(shape) > len(source.shape) or any(own < wanted for own, wanted in zip(source.shape[::-1], shape[::-1])):
            return None
        if len(shape) < len(source.shape) and source.shape[0] >= shape[0] and self.chance(0.3):
            return f"{text}[{self.cut(source.shape[0], shape[0])}, {self.index(source.shape[1])}]"
        row = [self.index(source.shape[0])] * (len(source.shape) - len(shape))
        return f"{text}[{', '.join([*row, *map(self.cut, source.shape[-len(shape) :], shape)])}]"

    def existing(self, type):
        """Something that is there already, or a view of it. None if there is nothing."""
        found = [text for text, _ in self.held(lambda each: each == type)]
        if isinstance(type, Array) and not (found and self.chance(0.6)):
            sources = self.arrays(type.element) * 3 + self.argument_rows(type.element)
            found += filter(None, (self.view_of(*source, type.shape) for source in sources))
        if type in (INT, FLOAT):
            sources = self.arrays(type) * 2 + self.argument_rows(type)[:2]
            found += [f"{text}[{', '.join(map(self.index, source.shape))}]" for text, source in sources]
        if type == RECORD and self.has_arguments:
            found.append(f"records[i, {self.index(2)}]")
        return self.pick(*found) if found else None

    def some_array(self, element):
        return self.pick(*[type for _, type in self.arrays(element)] * 2, Array(element, (self.pick(2, 3, 4),)))

    # Values

    def value(self, type, depth):
        found = self.existing(type) if self.chance(0.4 if depth else 0.9) or type == RECORD else None
        if found:
            return found
        if depth and self.chance(0.2):
            return f"({self.value(type, depth - 1)} if {self.condition()} else {self.value(type, depth - 1)})"
        functions = [each for each in self.callable() if each.result == type]
        if depth and functions and self.chance(0.5):
            return self.call(self.pick(*functions), depth - 1)
        return self.new(type, depth)

    def callable(self):
        return [each for each in self.functions if self.may_change_objects or not each.changes_objects]

    def call(self, function, depth):
        values = ["key", *(self.value(type, depth) for type in function.parameters)]
        if self.chance(0.15):
            bound = self.random.randint(1, len(values))
            return f"functools.partial({function.name}, {', '.join(values[:bound])})({', '.join(values[bound:])})"
        return f"{function.name}({', '.join(values)})"

    def new(self, type, depth):
        if isinstance(type, Array):
            return self.new_array(type, depth)
        if isinstance(type, Sequence):
            return self.new_sequence(type, depth)
        if isinstance(type, Struct):
            return self.new_struct(type, depth)
        return self.number(type, depth)

    def literal(self, type):
        return str(self.random.randint(-5, 9) if type == INT else self.random.randint(-20, 36) / 4)

    def factor(self, type, depth):
        """A value whose elements are whole."""
        whole = Array(INT, type.shape) if isinstance(type, Array) else INT
        return self.pick("2", "-1", "3") if self.chance(0.5) else self.value(whole, depth)

    def within(self, name, type, make):
        """Makes the item of a comprehension, or the body of a lambda."""
        outer = self.fixed, self.may_change_objects
        self.fixed, self.may_change_objects = self.fixed + [(name, type)] * 3, False
        text = make()
        self.fixed, self.may_change_objects = outer
        return text

    def generator(self, type, pattern="{}", may_be_empty=True):
        name = self.fresh("each")
        lists = self.held(lambda each: isinstance(each, Sequence) and set(each.items) == {type})
        rows = [each for each in self.arrays(type) if len(each[1].shape) == 1]
        source = self.pick(*lists, *rows)[0] if lists + rows else f"({self.value(type, 0)}, {self.literal(type)})"
        item = self.within(name, type, lambda: f"({name} {self.pick('+', '-')} {self.value(type, 0)})")
        return f"{pattern.format(item)} for {name} in {source}" + f" if {name} > 0" * (
            may_be_empty and self.chance(0.3)
        )

    def number(self, type, depth):
        if not depth:
            return self.pick(self.literal(type), f"({self.unknown(7)}{' + 0.5' * (type == FLOAT)})")
        array, below = self.some_array(type), depth - 1
        row = Array(type, array.shape[-1:])
        kinds = [
            lambda: f"({self.value(type, below)} {self.pick('+', '-')} {self.value(type, below)})",
            lambda: f"({self.value(type, below)} * {self.factor(type, 0)})",
            lambda: f"{self.value(array, below)}.{self.pick('sum', 'sum', 'min', 'max')}()",
            lambda: f"np.sum({self.value(Array(type, (None,)), below)})",
            lambda: self.pick("({} @ {})", "np.dot({}, {})").format(
                self.value(row, below), self.value(Array(INT, row.shape), 0)
            ),
            lambda: f"np.trace({self.value(Array(type, (2, 2)), below)})",
            lambda: f"{self.value(row, depth)}[{self.index(row.shape[0])}]",
            lambda: f"(sum({self.generator(type)}) + {self.literal(type)})",
        ]
        if type == INT:  # krn's `min` and `max` skip a NaN, and Python's depend on where it is
            keys = Array(self.pick(INT, FLOAT), row.shape)
            kinds += [
                lambda: f"{self.pick('min', 'max')}({self.generator(INT, may_be_empty=False)})",
                lambda: f"np.{self.pick('argmin', 'argmax')}({self.value(keys, below)})",
                lambda: f"np.count_nonzero({self.mask(array, below)})",
                lambda: f"np.searchsorted(np.sort({self.value(keys, below)}), {self.value(keys.element, 0)})",
            ]
        return self.pick(*kinds)()

    def operand(self, type, depth):
        """It broadcasts to the type's shape."""
        if type.shape == (None,) or self.chance(0.3):
            return self.value(type.element, 0)
        if len(type.shape) == 2 and self.chance(0.4):
            axis = self.pick(0, 1)
            return self.value(Array(type.element, (type.shape[axis],)), depth) + "[:, None]" * (axis == 0)
        if self.has_arguments and type == Array(FLOAT, (3,)) and self.chance(0.1):
            return f"records[i, {self.index(2)}].v"  # no variable can hold both this and a plain array
        return self.value(type, depth)

    def mask(self, type, depth):
        text = f"{self.value(type, depth)} {self.pick('<', '>=', '==', '!=')} {self.operand(type, 0)}"
        return f"({text}) {self.pick('&', '|')} ~({self.value(type, 0)} > 1)" if self.chance(0.2) else text

    def filled_array(self, type):
        element, shape = type.element, type.shape
        if shape == (None,):
            return f"np.full(3, {self.value(element, 0)})[: {self.unknown(4)}]"  # krn finds no bound on `key % 4`
        extents = f"ragged_{element}.shape[1]" if shape == (self.ragged,) and self.has_arguments else shape
        kinds = [f"np.{self.pick('zeros', 'ones')}({extents}, np.{element})", f"np.full({extents}, {{}})"]
        if len(shape) == 1:
            kinds += [f"(np.arange({shape[0]}) + {{}})"] * 2
            kinds += [f"np.array([{', '.join(['{}'] * shape[0])}])"] * 2 * (shape[0] <= 5)
        else:
            kinds += [f"np.eye({shape[0]}, {shape[1]}, dtype=np.{element})"]
            kinds += [f"(np.arange({shape[0] * shape[1]}).reshape({shape}) + {{}})"]
        pattern = self.pick(*kinds)
        return pattern.format(*(self.value(element, 0) for _ in range(pattern.count("{}"))))

    def new_array(self, type, depth):
        if not depth or self.chance(0.15):
            return self.filled_array(type)
        element, shape, below = type.element, type.shape, depth - 1

        def like(*other, element=element):
            return self.value(Array(element, other or shape), below)

        kinds = [lambda: f"({like()} {self.pick('+', '-')} {self.operand(type, below)})"] * 5
        kinds += [lambda: f"{like()}.copy()"] * 2
        kinds += [
            lambda: f"({self.value(element, 0)} - {like()})",
            lambda: f"{self.pick('np.abs', 'abs', 'np.negative', 'np.sign')}({like()})",
            lambda: f"np.{self.pick('minimum', 'maximum', 'add')}({like()}, {self.operand(type, below)})",
            lambda: f"{like(element=INT)}.astype(np.{element})",
            lambda: f"({like()} {self.pick('% 5', '// 2')})" if element == INT else f"np.floor({like()})",
        ]
        if shape != (None,):
            inner = self.pick(2, 3)
            kinds += [
                lambda: f"({like()} * {self.factor(type, below)})",
                lambda: f"np.where({self.mask(type, below)}, {self.operand(type, below)}, {self.operand(type, 0)})",
                lambda: f"np.sort({like()})",
                lambda: f"np.cumsum({like()}, axis={self.random.randrange(len(shape))})",
                lambda: f"{like()}[::-1]" if shape[0] <= LONGEST_COPIED else like(),
            ]
            kinds += [lambda: f"np.argsort({like(element=self.pick(INT, FLOAT))})"] * (element == INT)
        if shape != (None,) and max(shape) <= SIDE:
            kinds += [
                lambda: f"({like(shape[0], inner)} @ {like(inner, *shape[1:], element=INT)})",
                lambda: f"np.array({self.new_sequence(Sequence((self.row_of(type),) * shape[0], True), depth)})",
            ]
            if len(shape) == 1:
                kinds += [lambda: f"{like(inner, *shape)}.sum(axis=0)"]
                kinds += [lambda: f"np.cross({like()}, {like(element=INT)})"] * (shape == (3,))
            else:
                kinds += [lambda: f"np.outer({like(shape[0])}, {like(shape[1], element=INT)})"]
                kinds += [lambda: f"{like(*shape[::-1])}.T"]
        return self.pick(*kinds)()

    def row_of(self, type):
        return Array(type.element, type.shape[1:]) if type.shape[1:] else type.element

    def new_sequence(self, type, depth):
        below, count = max(depth - 1, 0), len(type.items)
        if type.is_list and depth and self.chance(0.5):
            name, kind = self.fresh("j"), self.pick("comprehension", "comprehension", "copy", "repeat")
            if kind == "comprehension":
                return (
                    f"[{self.within(name, INT, lambda: self.value(type.items[0], below))} for {name} in range({count})]"
                )
            if kind == "copy":
                return self.pick("list({})", "{}.copy()", "{}[::-1]", "{}[:]").format(self.value(type, below))
            return f"([{self.value(type.items[0], below)}] * {count})"
        items = ", ".join(self.value(item, below) for item in type.items)
        return f"[{items}]" if type.is_list else f"({items},)"

    def new_struct(self, type, depth):
        below = max(depth - 1, 0)
        if depth and self.chance(0.4):
            pattern = self.pick("copy.copy({})", "({} + {})", "(-{})", "{}.itself()")
            return pattern.format(*(self.value(type, below) for _ in range(pattern.count("{}"))))
        return f"{type.name}({', '.join(self.value(field, below) for _, field in type.fields)})"
