"""The terms that a newcomer may not know. Wherever a page's prose uses one, it explains itself on hover or tap."""

import re

from etl.clblast.kernels import KERNELS

# Each key is a regular expression for a whole word.
_MEANINGS = {
    "CLBlast": "A library of matrix and vector routines (BLAS) that runs on GPUs and CPUs through OpenCL.",
    "OpenCL": "A standard for running code on GPUs and CPUs of any vendor. Each vendor supplies a driver for it.",
    "[Dd]efaults?": "The parameters that CLBlast uses for a device that it does not list. They can be much slower.",
    "[Ee]ntry|[Ee]ntries": "The parameters that CLBlast ships for one kernel and precision on one device or default.",
    "[Kk]ernels?": "One of the small GPU programs that CLBlast's routines are built from. Each is tuned separately.",
    "[Pp]arameters": "Numbers such as tile sizes, which are compiled into a kernel and decide how fast it runs.",
    "[Tt]uned|[Tt]uning": "Tuning times many sets of parameters on a device, and keeps the fastest.",
    "[Pp]recisions?": "The type of number: half (16 bits), single (32), double (64), or a complex pair of those.",
    "[Aa]rchitectures?": "A generation of chips, such as NVIDIA's SM8.6 or AMD's gfx1030.",
    "[Rr]eference": "One device on which every set of parameters that CLBlast ships was timed.",
    "[Nn]oise": "A difference so small that timing the same thing twice could give it.",
    "[Pp]adding": "Work on the part of a tile that lies outside the matrices, and is thrown away.",
    "[Pp]eers": "The other devices that share a default, usually those of one architecture.",
    "[Ww]orkload": "A program's matrix calls, each with a count.",
    "wrong results": "Known bugs make some CLBlast routines return wrong values with certain parameters and sizes.",
    "tables": "CLBlast has one table of parameters for each kernel in each precision.",
    "clinfo": "A small program that prints what each OpenCL driver says about its devices.",
    "GEMM": "The BLAS routine that multiplies two matrices.",
    "GEMV": "The BLAS routine that multiplies a matrix by a vector.",
    "TVM": "A compiler for machine learning. Tunescope uses its list of NVIDIA GPUs and their limits.",
    **{rf"(?<=\(){name}(?=\))": kernel.purpose for name, kernel in KERNELS.items()},
}
_TERM = re.compile(rf"\b(?:{'|'.join(f'({pattern})' for pattern in _MEANINGS)})\b")
_IN_ORDER = list(_MEANINGS.values())


def split(text: str) -> list[tuple[str, str]]:
    """Splits text into (words, meaning) pairs. The meaning is empty except for the first use of each term."""
    parts, end, seen = [], 0, set()
    for match in _TERM.finditer(text):
        meaning = _IN_ORDER[(match.lastindex or 1) - 1]
        if meaning not in seen:
            seen.add(meaning)
            parts += [(text[end : match.start()], ""), (match[0], meaning)]
            end = match.end()
    return [*parts, (text[end:], "")]
