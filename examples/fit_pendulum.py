"""Finds a pendulum's length and damping from noisy readings of its swings, by the gradient of a simulation's error.

python examples/fit_pendulum.py [SVG]
"""

import math
import sys
from pathlib import Path

import numpy as np

import krn
from krn import cuda

GRAVITY, TIME_STEP, READINGS, STEPS_BETWEEN = 9.81, 0.01, 100, 5
NAMES, TRUTH, GUESS = ["length", "damping"], np.array([1.3, 0.35]), np.array([1.0, 1.0])
RELEASES = cuda.asarray([1.0, 2.6], np.float32)


@krn.kernel(size=RELEASES.size)
def swing(angles, releases, length, damping):
    """A thread follows the pendulum from one angle of release."""
    trial = krn.grid(1)
    angle, speed = releases[trial], 0.0
    for reading in range(READINGS):
        angles[trial, reading] = angle
        for _ in range(STEPS_BETWEEN):
            speed -= TIME_STEP * (GRAVITY / length * math.sin(angle) + damping * speed)
            angle += TIME_STEP * speed


def simulate(values):
    angles = cuda.zeros((RELEASES.size, READINGS), np.float32)
    swing(angles, RELEASES, *values.tolist())
    return angles


def fit(readings):
    """Each value goes downhill by a share of itself. That share grows until the slope turns, and is then halved."""
    values, shares, before = GUESS.copy(), np.full(2, 0.05), np.zeros(2)
    for _ in range(60):
        with krn.Tape() as tape:
            loss = ((simulate(values) - readings) ** 2).mean()
        slopes = np.array([float(slope) for slope in tape.gradient(loss, NAMES)])
        shares *= np.where(slopes * before < 0, 0.5, 1.2)
        values *= np.exp(-np.sign(slopes) * shares)
        before = slopes
    return values


def save_plot(path, measured, guessed, fitted):
    def points(angles):
        return [(40 + 5.8 * reading, round(180 - 58 * angle, 1)) for reading, angle in enumerate(angles.tolist())]

    parts = [
        "<rect width='640' height='360' fill='white'/><path d='M40 20V340M40 180H620' stroke='silver'/>",
        "<text x='22' y='69'>2</text><text x='22' y='185'>0</text><text x='17' y='301'>-2</text>",
        "<text x='200' y='350'>angle in radians, over 5 seconds</text><text x='530' y='30'>readings</text>",
    ]
    for height, label, colour, trials in (50, "first guess", "darkgray", guessed), (70, "fit", "crimson", fitted):
        parts.append(f"<text x='530' y='{height}' fill='{colour}'>{label}</text>")
        for angles in trials:
            line = " ".join(f"{x:.1f},{y}" for x, y in points(angles))
            parts.append(f"<polyline points='{line}' fill='none' stroke='{colour}' stroke-width='2'/>")
    parts += [f"<circle cx='{x:.1f}' cy='{y}' r='2'/>" for angles in measured for x, y in points(angles)]
    head = "<svg xmlns='http://www.w3.org/2000/svg' width='640' height='360' font-family='sans-serif' font-size='14'>"
    Path(path).write_text("\n".join([head, *parts, "</svg>\n"]))
    print(f"{path}: saved")


readings = simulate(TRUTH) + np.random.default_rng(0).normal(0, 0.1, (RELEASES.size, READINGS)).astype(np.float32)
found = fit(readings)
save_plot(sys.argv[1] if sys.argv[1:] else "fit_pendulum.svg", readings, simulate(GUESS), simulate(found))
for name, value, true in zip(NAMES, found, TRUTH):
    print(f"{name:7}  fitted {value:.3f}  true {true:.3f}")
if not np.allclose(found, TRUTH, rtol=0.05):
    sys.exit("The result is wrong.")
print("The result is right.")
