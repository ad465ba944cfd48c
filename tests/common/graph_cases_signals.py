"""TensorFlow's Fourier transforms and complex numbers."""

import numpy as np

from graph_defs import Raw
from harness import noise
from operator_cases import Op

COMPLEX = Raw("type: DT_COMPLEX64")
REAL, IMAGINARY = noise(2, 3, 5, 6) / 4, noise(2, 3, 5, 6, seed=1) / 4
NUMBERS = REAL + 1j * IMAGINARY
JOINED = Op("Complex", REAL, IMAGINARY)


def parts(op, expected):
    return [
        Op("Real", op, T=COMPLEX).gives(expected.real),
        Op("Imag", op, T=COMPLEX).gives(expected.imag),
    ]


def transforms(suffix, lengths):
    axes, typed = range(-len(lengths), 0), {"types": "", "Tcomplex": COMPLEX}
    return [
        *parts(Op(f"FFT{suffix}", JOINED, **typed), np.fft.fftn(NUMBERS, axes=axes)),
        *parts(Op(f"IFFT{suffix}", JOINED, **typed), np.fft.ifftn(NUMBERS, axes=axes)),
        *parts(Op(f"RFFT{suffix}", REAL, lengths, **typed), np.fft.rfftn(REAL, lengths, axes)),
        Op(f"IRFFT{suffix}", JOINED, lengths, **typed).gives(np.fft.irfftn(NUMBERS, lengths, axes)),
    ]


CONJUGATE = Op("Conj", JOINED, T=COMPLEX)
SIGNALS = [
    *transforms("", [9]),
    *transforms("2D", [4, 6]),
    *transforms("3D", [3, 5, 4]),
    Op("Angle", JOINED, T=COMPLEX).gives(np.angle(NUMBERS)),
    Op("ComplexAbs", JOINED, T=COMPLEX).gives(np.abs(NUMBERS)),
    *parts(Op("Mul", JOINED, JOINED, T=COMPLEX), NUMBERS**2),
    *parts(Op("RealDiv", JOINED, CONJUGATE, T=COMPLEX), NUMBERS / NUMBERS.conj()),
    *parts(Op("Exp", JOINED, T=COMPLEX), np.exp(NUMBERS)),
    *parts(Op("Transpose", JOINED, [3, 2, 1, 0], T=COMPLEX), NUMBERS.T),
]
