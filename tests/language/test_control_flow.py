"""Thread indices, branches, loops and the types of variables."""

import numpy as np


def test_thread_indices_and_many_axes(krn, device):
    source = """
        @cuda.jit
        def k(out, wide):
            x, y, z = cuda.grid(3)
            block, size = cuda.blockIdx, cuda.blockDim
            out[x, y, z, 0] = cuda.threadIdx.x + 10 * cuda.threadIdx.y + 100 * cuda.threadIdx.z
            out[x, y, z, 1] = block.x * size.x + block.y * size.y * 10 + block.z * size.z * 100
            out[x][y][z][2] = cuda.gridDim.x + cuda.gridsize(1) * cuda.gridsize(2)[1] * cuda.gridsize(3)[-1]
            rows, columns = out.shape[:2]
            out[x, y, z, 3] = rows * columns + len(out) + out.size + out.ndim + out.nbytes + out.strides[2]
            out[x, y, z, 4] = wide[x % 2, y % 2, z % 2, 1, 0, 2]
    """
    wide = np.arange(96).reshape(2, 2, 2, 2, 2, 3)
    krn.agrees(device, source, (2, 3, 2), (2, 1, 3), out=np.zeros((4, 3, 6, 5), np.int64), wide=wide)


def test_branches_and_loops(krn, device):
    source = """
        @cuda.jit
        def k(out, steps):
            i = cuda.grid(1)
            if not 0 <= i < len(steps):
                return
            step, row = steps[i], out[i]
            for j in range(3 * step, -5 * step + 1, -step):
                if j % 3 == 0:
                    continue
                elif j > 6 or (j < -9 and i != 2):
                    break
                row[0] += j
            else:
                row[1] = 1
            row[2] = j
            for j in range(4):
                j *= step
                for j in range(j, j + 2):
                    row[3] += j
                row[4] = 3 * row[4] + j
            n, a, b = abs(step), 0, 1
            while True:
                a, b = b, a + b
                n -= 1
                if n < 0:
                    break
            row[5], row[6] = a, b if a % 2 else -b
            limit = 3
            for j in numba.prange(limit):
                limit += 1
                row[7] += limit
            for j in reversed(range(1, 9, abs(step))):
                row[8] = 2 * row[8] + j
            a = b = row[9] = step * 2
            a //= 3; b %= -4; b <<= 2; a **= 2; b ^= a; a |= 8; b &= ~2; b >>= 1
            row[10], row[11] = a, b
            del a, b
    """
    krn.agrees(device, source, 2, 4, out=np.zeros((6, 12), np.int64), steps=np.array([1, -1, 2, -3, 4, 7]))


def test_a_variable_takes_the_types_of_all_its_assignments(krn, device):
    source = """
        @cuda.jit
        def k(out, data):
            i = cuda.grid(1)
            total, best, previous, z = 0, -1, 0, 0
            for value in data[i]:
                out[i, 0] += previous
                previous = total
                total += value
                z = z * 1j + value
                if value > best:
                    best = value
            flag = False
            if i:
                flag = 2.5
            pair = (0, 0)
            for j in range(i):
                pair = (pair[1] + 1, pair[0] + 0.5)
            out[i, 1:] = total, best, flag, z.real, z.imag, pair[0], pair[1]
    """
    krn.agrees(device, source, 1, 4, out=np.zeros((4, 8)), data=np.arange(20).reshape(4, 5) / 7 - 1.5)


def test_loops_over_sequences(krn, device):
    source = """
        OFFSETS = ((-1, 0), (1, 0), (0, -1), (0, 1))
        PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29)

        @cuda.jit
        def k(out, table):
            i = cuda.grid(1)
            for row in table:
                for n, value in enumerate(row[::-1], 1):
                    out[i, 0] += n * value * i
            for dx, dy in OFFSETS:
                if not 0 <= i + dx < len(table):
                    continue
                out[i, 1] += table[i + dx, 1 + dy]
            for weight in [1, 0.5, True]:
                out[i, 2] += weight * i
            for n, (a, b) in enumerate(zip(table[i], PRIMES)):
                out[i, 3] += a * b - n
            for row, column in np.ndindex(table[slice(i)].shape):
                out[i, 3] += table[row, column] * column - row
            out[i, 4] = PRIMES[2 * i] + PRIMES[-1 - i] + OFFSETS[i][0] + [4, 5, 6, 7][i]
            out[i, 5] = (i in (1, 3)) + 2 * (7 in table[i]) + 4 * (i not in range(1, 3))
            out[i, 6] = min(table[i]) + max(PRIMES) + min([i, 2]) + sum(table[i]) + any(table[i]) + all(table[i])
    """
    krn.agrees(device, source, 1, 4, out=np.zeros((4, 7)), table=np.arange(12).reshape(4, 3))


def test_numba_truncates_a_float_that_bounds_a_range_or_a_slice_or_places_an_atomic(krn, device):
    file = krn.numba_file("""
        @cuda.jit
        def k(out, n, unsigned):
            for j in range(math.ceil(n / 4)):
                out[0] += 1
            for j in range(-n / 4, n / 4):
                out[1] += 1
            out[2] = len(out[: n / 4])
            cuda.atomic.add(out, n / 3, 5)
            for j in range(unsigned):
                out[4] = (j - unsigned) >> 60
    """)
    got = krn.launch(file, "--size=1", f"--device={device}", out=np.zeros(5, np.int32), n=10, unsigned=np.uint32(2))
    assert got["out"].tolist() == [3, 4, 2, 5, (2**64 - 1) >> 60]


def test_names_that_c_reserves(krn, device):
    names = "int_ double signed local kernel constant half uint float2 min_ dot length normalize select barrier sin "
    names += "get_global_id threadIdx blockDim warpSize register template this NULL M_PI INFINITY größe 长度 _1 __x"
    body = "".join(f"    {name} = out[{n}] + {n}\n" for n, name in enumerate(names.split()))
    body += "".join(f"    out[{n}] = {name} * {name} + main({name} / 2)\n" for n, name in enumerate(names.split()))
    source = f"def main(static):\n    return math.sin(static)\n@cuda.jit\ndef k(out):\n{body}"
    krn.agrees(device, source, 1, 1, out=np.ones(len(names.split())))


def test_a_member_that_a_loop_assigns_carries_over(krn, device):
    source = """
        class Tally:
            count: int32
            total: float32

        @kernel
        def k(out, n):
            point, tally = float32x2(0, 5), Tally(0, 1)
            for j in range(n):
                point.x += 1
            while tally.count < n:
                tally.count += 1
                tally.total *= 2
            out[:] = point.x, point.y, tally.count, tally.total
        """
    got = krn.launch(krn.write("k.krn", source), "--size=1", f"--device={device}", out=np.zeros(4), n=3)
    assert got["out"].tolist() == [3, 5, 3, 8]
