"""Each dialect's types, as docs/language.md and Numba state them. A type is NumPy's name, or WEAK."""

import numpy as np

WEAK = "float"  # in krn's own dialect, a float that takes the type of the float that it meets
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
WHOLE = ["bool", *SIGNED, *UNSIGNED]
REAL = ["float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]


def promoted(left, right):
    return np.promote_types(left, right).name


class Rules:
    def __init__(self, dialect, is_checked):
        self.dialect, self.is_checked = dialect, is_checked
        self.is_numba = dialect == "numba"
        self.literal = {"krn": WEAK, "numba": "float64", "clyther": "float32"}[dialect]

    def arithmetic(self, left, right):
        if left in WHOLE and right in WHOLE:
            unsigned = left in UNSIGNED and right in UNSIGNED if self.is_numba else "uint64" in (left, right)
            return "uint64" if unsigned else "int64"
        if self.is_numba:
            left, right = ("int32" if each == "uint16" else each for each in (left, right))
        return self.meeting(left, right)

    def meeting(self, left, right):
        """Where paths meet. None where the type depends on the values too."""
        if left in WHOLE and right in WHOLE:
            both = promoted(left, right)
            return both if both in WHOLE else None if self.is_numba else "uint64"
        if self.is_numba:
            return promoted(left, right)
        firm = [each for each in (left, right) if each not in (*WHOLE, WEAK)]
        return promoted(firm[0], firm[-1]) if firm else WEAK

    def operator(self, sign, left, right):
        if sign in ("<<", ">>"):
            return self.arithmetic(left, left)
        if sign in "&|^" and left == right == "bool":
            return "bool"
        if sign == "/" and left in WHOLE and right in WHOLE and self.dialect != "clyther":
            return self.literal
        return self.arithmetic(left, right)
