"""Compares one case with its model, in each mode. A mode raises Wrong if they differ."""

import contextlib

import numpy as np
from duals import Unsuitable, lift
from model import Model, components

TOLERANCE = 1e-9
# A derivative that cancels to nothing still has the rounding errors of its terms, which a dual's size bounds.
ROUNDING = 1e-13


class Wrong(Exception):
    pass


def require_close(what, got, wanted, allowed):
    got, wanted, allowed = np.atleast_1d(got, wanted, allowed)
    with np.errstate(invalid="ignore"):
        agrees = (abs(got - wanted) <= allowed) | (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    if not agrees.all():
        at = np.argmin(agrees)
        where = f", at number {at} and in {np.sum(~agrees)} of {got.size}" if got.size > 1 else ""
        raise Wrong(f"{what} is {got[at]:.15g}, not {wanted[at]:.15g}{where}")


def gather(model, names, read):
    return np.array([read(cell) for name in names for cell in model.cells(name)])


def tangents(model, outputs, source):
    return gather(model, outputs, lambda cell: cell.tangents.get(source, 0.0))


def noise(model, outputs):
    return ROUNDING * (10 + gather(model, outputs, lambda cell: cell.size))


class Check:
    def __init__(self, case, model):
        self.case, self.model, self.kernels = case, model, None
        self.weights = np.concatenate([components(seed) for seed in case.seeds.values()])
        self.noise = noise(model, case.seeds)

    def second_tangents(self, second):
        """The outputs' tangents along `second`, and for each source the tangents of those along its own direction."""
        nested = Model(self.case, self.case.directions, second)
        inner = [lift(cell.tangents.get(None, 0.0)) for name in self.case.seeds for cell in nested.cells(name)]
        mixed = {name: np.array([cell.tangents.get(name, 0.0) for cell in inner]) for name in self.case.directions}
        return np.array([cell.number for cell in inner]), mixed

    def launch(self, is_taped=True):
        """Runs the launches on new arrays, and returns the tape."""
        # The model's own checks need no krn, and krn must be imported before the text is compiled.
        import krn
        from krn import cuda

        case = self.case
        if not self.kernels:
            self.kernels = {"__name__": "generated"}
            exec(compile(case.text, "generated.py", "exec"), self.kernels)
        # An array from to_device keeps Numba's rules, under which .T and broadcast_to copy it.
        viewed = {buffer for buffer, _ in case.views.values()}
        buffers = {
            name: (cuda.asarray if name in viewed else cuda.to_device)(host) for name, host in case.buffers.items()
        }
        self.arrays = case.with_views(buffers)
        assert all(isinstance(array, cuda.DeviceNDArray) for array in self.arrays.values())
        self.outputs = [self.arrays[name] for name in case.seeds]
        self.sources = [self.arrays.get(name, name) for name in case.directions]
        self.given, values = [], self.arrays | case.scalars
        options = {} if case.memory is None else {"memory": case.memory}
        with krn.Tape(**options) if is_taped else contextlib.nullcontext() as tape:
            for launch in case.launches:
                kernel = self.kernels[launch.kernel][launch.grid, launch.block, 0, launch.shared_bytes]
                kernel(*[values.get(name, name) for name in launch.arguments])
        return tape

    def upload(self, what, values):
        from krn import cuda

        copies = {name: value if isinstance(value, float) else cuda.to_device(value) for name, value in values.items()}
        self.given += [(f"the {what} of {name}", copy, values[name]) for name, copy in copies.items()]
        return list(copies.values())

    def download(self, what, results, like):
        if len(results) != len(like):
            raise Wrong(f"there are {len(results)} {what}s, not {len(like)}")
        results = {name: np.asarray(result.copy_to_host()) for name, result in zip(like, results)}
        for name, got in results.items():
            wanted = np.asarray(like[name])
            if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
                raise Wrong(f"the {what} of {name} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}")
        self.require_arrays()
        return results

    def require_arrays(self):
        for name, before in self.case.buffers.items():
            got = self.arrays[name].copy_to_host()
            if before.dtype.kind == "i":
                require_close(f"the final {name}", got.ravel(), before.ravel(), 0)
                continue
            if before.dtype.names:
                require_close(f"the final {name}.kind", got["kind"], before["kind"], 0)
            allowed = ROUNDING * gather(self.model, [name], lambda cell: cell.size)
            require_close(f"the final {name}", components(got), gather(self.model, [name], float), allowed)
        for what, copy, value in self.given:
            if not isinstance(value, float):
                require_close(f"afterwards, {what}", components(copy.copy_to_host()), components(value), 0)

    def require_products(self, what, results, slopes, errors):
        """<result, direction> must be <seed, tangent>, for each source."""
        for name, result in results.items():
            got, wanted = components(result) * components(self.case.directions[name]), self.weights * slopes[name]
            if not np.isfinite(wanted).all():
                raise Unsuitable("the model's derivative is not finite")
            if not np.isfinite(got).all():
                raise Wrong(f"the {what} of {name} is not finite, at number {np.argmin(np.isfinite(got))}")
            allowed = TOLERANCE * (abs(got).sum() + abs(wanted).sum()) + abs(self.weights) @ errors
            require_close(f"the {what} of {name}, along its direction,", got.sum(), wanted.sum(), allowed)

    def reverse(self):
        case, tape = self.case, self.launch()
        results = tape.gradient(self.outputs, self.sources, seed=self.upload("seed", case.seeds))
        slopes = {source: tangents(self.model, case.seeds, source) for source in case.directions}
        self.require_products("gradient", self.download("gradient", results, case.directions), slopes, self.noise)

    def forward(self):
        case, tape = self.case, self.launch()
        results = tape.tangent(self.outputs, self.sources, self.upload("direction", case.directions))
        for name, result in self.download("tangent", results, case.seeds).items():
            terms = np.array([tangents(self.model, [name], source) for source in case.directions])
            allowed = TOLERANCE * abs(terms).sum(0) + noise(self.model, [name])
            require_close(f"the tangent of {name}", components(result), terms.sum(0), allowed)

    def hessian(self):
        case, slopes, tape = self.case, self.second_tangents(self.case.second)[1], self.launch()
        directions, seeds = self.upload("direction", case.second), self.upload("seed", case.seeds)
        results = tape.hessian_product(self.outputs, self.sources, directions, seed=seeds)
        results = self.download("Hessian product", results, case.directions)
        self.require_products("Hessian product", results, slopes, 10 * self.noise)

    def values(self):
        """Ordinary launches, with no tape."""
        self.launch(is_taped=False)
        self.require_arrays()

    def differences(self):
        """The model against its own central differences. Their threads run backwards, so a race shows too."""
        values = self.case.host | self.case.scalars
        second = {name: np.array(direction) for name, direction in self.case.second.items()}
        for name, direction in second.items():
            if direction.dtype.kind == "f":
                direction[np.asarray(values[name]) == 0] = 0  # An exact zero may decide a branch.
        try:
            self.require_differences(second, 1e-6)
        except Wrong:
            self.require_differences(second, 1e-8)  # The longer step crossed a kink or a sharp bend.

    def require_differences(self, second, step):
        case, (first, mixed) = self.case, self.second_tangents(second)
        ends = [Model(case, case.directions, second, sign * step, backwards=True) for sign in (1, -1)]
        pairs = [("the model's tangent", first, [gather(end, case.seeds, float) for end in ends])]
        for source, got in mixed.items():
            pairs.append(
                (f"the model's second tangent for {source}", got, [tangents(end, case.seeds, source) for end in ends])
            )
        for what, got, (after, before) in pairs:
            wanted = (after - before) / (2 * step)
            require_close(what, got, wanted, 1e-6 * (1 + abs(wanted)) + 1e-2 * self.noise / step)
