"""Ordinary mistakes with arrays, lists, structs, recursion and times. Each message names its true cause."""

import textwrap

import numpy as np
import pytest

HEAD = """\
import copy, functools, random
class Point:
    x: float32
    y: float32
class Loose:
    def __init__(self, v):
        self.v = v
    def late(self):
        self.w = 1
class Counted:
    count: int32
    def __iter__(self): pass
TABLE, NAMES, ORIGIN = np.ones(3), [1, 2], Point(0, 0)
def change(v):
    v.x = 1
def grow(items, n):
    if n: grow(items, n - 1)
    items[0] = n
def forever(n):
    return forever(n - 1) + 1
def either(n):
    return np.zeros(2) if n else 0
def deeper(n):
    return (deeper(n - 1), 1) if n else 0
@kernel
def k(a, m, n, r, t):
"""

# A statement, a part of the message, and a part of the hint.
MISTAKES = [
    ("b = np.array([0, 0]); b += 0.5", "holds integers", "an array of floats"),
    ("b = m[0] - m[1]; m[0] = 0; a[0] = b.sum()", "changes before its last use", "an array that is passed in"),
    ("b = [(1, 2)]; b.sort()", "sorts real numbers, not (int64, int64)", "np.argsort"),
    ("b = np.zeros(n)", "needs an array of its own, but its size is too great, or is", "size it by a constant, or by"),
    ("b = a + 1; b[0] = 1", "is too long to keep", "store it in an array"),
    ("b = np.zeros(3) + np.zeros(4)", "the shapes (3,) and (4,) cannot be broadcast together", ""),
    ("b = np.zeros(2.5)", "takes a shape of up to 8 integers, not float", ""),
    ("b = np.zeros(3, 4)", "takes an element type such as float32, not int64", "for several axes, give one"),
    ("b = np.zeros(-1)", "'np.zeros' is given a negative extent", ""),
    ("b = np.zeros((2000, 2000))", "has the shape (2000, 2000), which is too large", "pass an array with a row for"),
    ("b = np.array([[1, 2], [3]])", "has rows of different lengths", ""),
    ("b = np.array(1, 2, 3)", "takes at most 2 arguments, but is given 3", "its parameters are: object"),
    ("b = np.array([1, None])", "cannot hold None beside its other items", ""),
    ("b = np.zeros(3).reshape(2, 2)", "an array of 3 elements cannot take a shape of 4", ""),
    ("b = np.zeros((2, 3)) @ np.zeros((2, 3))", "pairs an axis of 3 elements with one of 2", ""),
    ("b = np.zeros(3) @ 2", "'@' does not apply to float64[3] and int64", "to scale by a number, write"),
    ("b = np.cross(np.zeros(4), np.zeros(4))", "takes two arrays of 3 elements, or two of 2", ""),
    ("b = np.linalg.inv(np.zeros((2, 3)))", "takes a square array of 2 axes", ""),
    ("b = np.linalg.det(np.zeros(3))", "takes a square array of 2 axes", ""),
    ("b = np.linalg.solve(np.eye(3), np.zeros(2))", "pairs an axis of 2 elements with one of 3", ""),
    ("b = np.linalg.eig(np.eye(3))", "'np.linalg.eig' cannot be used in a kernel", "numpy.linalg has norm, det"),
    ("b = np.linalg.nrom(a)", "'np.linalg.nrom' cannot be used in a kernel", "did you mean 'norm'?"),
    ("b = np.zeros(3).sum(axis=1)", "is given an axis that its array does not have", ""),
    ("b = m.sum(axis=n)", "takes only constant integers as axes", ""),
    ("b = a.sum(keepdims=True)", "'a.sum' takes no 'keepdims' in a kernel", "its parameters are: axis"),
    ("b = np.append(a, 1)", "'np.append' cannot be used in a kernel", "np.concatenate"),
    ("b = np.vstack((a, a))", "'np.vstack' cannot be used in a kernel", "use np.array or"),
    ("b = a[a > 0]", "a mask picks a number of elements of 'a' that is known only when", "use np.where(mask, a, b)"),
    ("a[a > 0] += 1", "is a copy, which cannot be updated in place", "write a[:] = np.where(mask"),
    ("a[[0, 1]] = 1", "through an array of indices or a mask, a kernel can store only", "store one element at a time"),
    ("b = m[[0, 1], 0]", "an index of 'm' is a list of 2 items, not an integer", "an array or a list can be"),
    ("if a > 0: pass", "is bool[:], which is neither true nor false", "test its .any(), its .all()"),
    ("b = 0 < np.zeros(3) < 1", "is bool[:], which is neither true nor false", "test its .any(), its .all()"),
    ("a[0] = np.zeros(3)", "float64[3] cannot be stored in 'a', which holds float32", "give the array an index for"),
    ("a[:] = np.zeros((2, 2))", "float64[2, 2] cannot be stored in 'a', which holds", "it has more axes than the"),
    ("b = np.zeros(3); b.append(1)", "'b' is float64[3], which has no 'append'", "an array cannot grow; use a"),
    ("b = np.zeros(3).w", "'np.zeros(3)' is float64[3], which has no 'w'", "work on one element at a"),
    ("x, y = np.zeros(3)", "float64[3] of 3 items cannot be unpacked into 2 names", ""),
    (
        "b = 0\nfor j in range(n): b = b + np.zeros(3)\na[0] = b[0]",
        "is int64 on one path to here and",
        "start it as an array or a",
    ),
    ("b = either(n)", "this is float64[2] on one side and int64 on the other", ""),
    ("b = np.sort(a)", "needs an array of its own, but its size is too great, or is", "size it by a constant, or by"),
    ('b = np.searchsorted(a, 1, side="up")', "takes 'left' or 'right' as its side", ""),
    ('b = sample_linear(m, (1, 2), edge="mirror")', "takes 'clamp', 'wrap' or 'constant' as its edge", ""),
    ("b = sample_linear(m, (1, 2, 3))", "takes a coordinate for each of the array's first axes", ""),
    ("b = a[0].view(float64)", "takes a real number of the same size as the type, not float32", ""),
    ("b = TABLE.view(uint8)", "a constant array cannot be viewed as a narrower type", "pass it to the kernel as an"),
    ("TABLE[:] = 0", "is a constant array, so a kernel cannot store to it", "pass it to the kernel as an"),
    ("TABLE.sort()", "this is a constant array, so a kernel cannot sort it in place", "np.sort gives a sorted copy"),
    ("b = (1, 2); b[0] = 3", "cannot be assigned to, since a tuple cannot change", "make it a list or an array"),
    ("b = [1, 2] - [3, 4]", "does not apply to a list of 2 items and a list of 2", "for arithmetic on each item"),
    ("b = [1, 2] * 0.5", "'*' does not apply to a list of 2 items and float", "for arithmetic on each item"),
    ("b = [1, 2].sum()", "'[1, 2]' is a list of 2 items, which has no 'sum'", "make it an array with"),
    ("b = [[1, 2], [3, 4]][0, 1]", "an index of '[[1, 2], [3, 4]]' is (int64, int64)", "give it one index at a time"),
    ("b = [1, 2][2]", "'[1, 2]' has 2 items, so index 2 is out of range", ""),
    ("b = [0] * n", "'*' does not apply to a list of 1 item and int64", "its length must be a"),
    ("b = [x for x in range(n)]", "this list's length is too great, or is known only when", "use a local array and a"),
    ("b = [x for x in (1, 2) if x > n]", "this list's length is too great, or is known", "use a local array and a"),
    ("b = []\nwhile n: b.append(1)", "is a list of 0 items on one path to here and a list", "a list's length cannot"),
    ("b = [1]\nif n: b.append(2)\na[0] = b[0]", "is a list of 2 items on one path to here", "a list's length cannot"),
    ("b = [].pop()", "the list has 0 items here, so there is none to pop at that index", ""),
    ("b = [1, 2]; b.pop(n)", "takes an index that is a constant, not int64", ""),
    ("b = [1, 2]; b.remove(1)", "'b' is a list of 2 items, which has no 'remove'", "a list's length cannot"),
    ("b = [1, 2]\nfor x in b: b.append(x)", "this loop changes the length of the list", "loop over a copy, made with"),
    ("b = [1, (2, 3)][n]", "the items of a list of 2 items have no common type", "index it by a constant, or"),
    ("b = sorted([1, 2], key=abs)", "'sorted' takes no 'key' in a kernel", "its parameters are: iterable"),
    ("NAMES.append(3)", "this list is a constant, so a kernel cannot change it", "copy it with list(...)"),
    ("NAMES[0] = 3", "cannot be assigned to, since what a kernel reads from outside", "change a copy, or store it"),
    ("b = {x: 1 for x in (1, 2)}", "a dictionary cannot be used in a kernel", "use a list or an array"),
    ("b = Point(1)", "'Point' is missing the field 'y'", ""),
    ("b = Point(1, 2, 3)", "'Point' is given a value for no field of its own", ""),
    ("b = Point(1, 2).z", "'Point(1, 2)' is Point, which has no 'z'", "its fields are x, y"),
    ("b = Point(1, 2); b.z = 1", "Point has no field 'z' to assign", "its fields are x, y"),
    ("b = Point(1, 2); b.x = (1, 2)", "(int64, int64) cannot be stored in 'b.x', which is declared as float32", ""),
    ("b = Point(1, 2); b[0] = 1", "cannot be assigned to, since a struct's fields are assigned by name", ""),
    ("b = Point(1, 2) - Point(3, 4)", "'-' does not apply to Point and Point", "give its class a method for"),
    ("b = Loose(1).w", "the field 'w' is read before it has a value", "assign it in __init__, and"),
    ("b = Loose()", "'__init__' is missing the argument 'v'", ""),
    ("b = Counted(1)", "cannot be made in a kernel, since it has its own __iter__", "use __init__, plain fields"),
    ("b = private(4, Loose)", "an array cannot hold Loose, since a field of it has no", "annotate each field with a"),
    ("ORIGIN.x = 1", "cannot be assigned to, since what a kernel reads from outside", "change a copy, or store it"),
    ("b = r[0].at.z", "'r[0].at' is record, which has no 'z'", "its fields are x, y"),
    ('b = r[0]["ta"]', "'r[0]' has no field 'ta'", "did you mean 'at'?"),
    ("b = r[0][2]", "'r[0]' has 2 fields, so number 2 is out of range", ""),
    ("b = r[0][n]", "a record is indexed by a field's name or by its constant number, not by a variable", ""),
    ("r[0].at = 1, 2, 3", "(int64, int64, int64) cannot be stored in 'r[0].at'", "give a value for each of its"),
    ("b = r[0] + r[1]", "'+' does not apply to record and record", "apply it to a field, or give"),
    ("b = r[0] == r[1]", "'==' does not apply to record and record", "compare one element or one"),
    (
        "b = r[0].at\nif n: b = Point(1, 2)\na[0] = b.x",
        "is Point on one path to here and",
        "one is a record in an array",
    ),
    ("b = Point(1, 2); (lambda: change(b))()", "an inner function or a comprehension", "pass it as an argument"),
    ("b = float32x3(1, 2)", "'float32x3' has 3 components, but is given 2", ""),
    ("b = float32x3(1); b.w = 1", "'b' is float32x3, which has no 'w'", ""),
    ("b = float32x3(1); b[3] = 1", "'b' has 3 items, so index 3 is out of range", ""),
    ("b = float32x3(1); b.xy = 1, 2, 3", "(int64, int64, int64) cannot be stored in 'b.xy', which has 2 places", ""),
    ("b = float32x3(1) + float32x2(1)", "'+' does not apply to float32x3 and float32x2", ""),
    ("b = float32x3(1) + np.zeros(2)", "a vector of 3 components cannot be paired with float64[2]", ""),
    ("change(float32x3(1))", "is passed by value, so its caller would not see this", "return the new value instead"),
    ("if float32x3(1) > 0: pass", "is boolx3, which is neither true nor false", "test its .any(), its .all()"),
    ("b = forever(n)", "calls itself on every path, so it never returns", "add a case that returns"),
    ("grow([0], n)", "calls itself, so it cannot change a list or a struct that it is", "return the new value, or"),
    ("b = deeper(n)", "returns (int64, int64) on one path and int64 on another", ""),
    ("b = t[0] + t[1]", "does not apply to datetime64[D] and datetime64[D]", "a date takes + and - with a"),
    ("b = t[0] * 2", "'*' does not apply to datetime64[D] and int64", "a date takes + and - with a"),
    ("a[0] = t[0]", "datetime64[D] cannot be stored in 'a', which holds float32", "for its count, write"),
    ('b = np.timedelta64(1, "days")', "is given no unit of time that NumPy has", "the units are Y, M, W, D, h"),
    ('b = np.datetime64("1 May 2020")', "'np.datetime64' cannot read \"1 May 2020\"", 'write it as "2001-03-01" or'),
    (
        'b = np.timedelta64(1, "M") + np.timedelta64(1, "D")',
        "does not apply to timedelta64[M] and",
        "a date takes + and - with a",
    ),
    ("b = random.random()", "'random.random' cannot be used in a kernel", "use krn's random_uniform or"),
    ("b = np.random.rand()", "'np.random.rand' cannot be used in a kernel", "use krn's random_uniform or"),
    ("b = functools.reduce(max, (1, 2))", "'functools.reduce' cannot be used in a", "docs/language.md lists every"),
    ("b = functools.partial(change, w=1)(2)", "'change' has no parameter 'w'", ""),
    ("from math import sqr; b = sqr(2)", "'sqr' cannot be used in a kernel", "did you mean 'sqrt'?"),
    ("print(a)", "takes an array only if its shape is known when compiling, with up", "print its elements in a loop"),
    ('print(f"{a[0]:,}")', "float32 cannot be printed with the format ','", "leave out the separator"),
    ("atomic.add(m, 0, np.zeros(40))", "takes up to 16 numbers at once, and their", "loop over the row, with an"),
]


@pytest.mark.parametrize(("statement", "cause", "cure"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_a_mistake_is_told_its_cause_and_its_cure(krn, statement, cause, cure):
    file = krn.write("k.krn", HEAD + textwrap.indent(statement, "    ") + "\n")
    records, times = np.zeros(2, [("id", "i4"), ("at", [("x", "f4"), ("y", "f4")])]), np.zeros(2, "M8[D]")
    given = ["a=zeros:1000:float32", "m=zeros:500x500:float32", "n=int64", krn.spell("r", records)]
    _, message, hint = krn.errors("check", file, *given, krn.spell("t", times))[0]
    assert cause in message
    assert cure in hint
