"""The makers' names for families of architectures."""

import re
from functools import lru_cache

_FAMILIES = {
    r"SM2\.\d": "Fermi",
    r"SM3\.\d": "Kepler",
    r"SM5\.\d": "Maxwell",
    r"SM6\.\d": "Pascal",
    r"SM7\.[02]": "Volta",
    r"SM7\.5": "Turing",
    r"SM8\.[067]": "Ampere",
    r"SM8\.9": "Ada Lovelace",
    r"SM9\.0": "Hopper",
    r"SM1[012]\.\d": "Blackwell",
    r"gfx90[02469c]": "GCN 5",
    r"gfx908": "CDNA",
    r"gfx90a": "CDNA 2",
    r"gfx94\d": "CDNA 3",
    r"gfx101\d": "RDNA",
    r"gfx103\d": "RDNA 2",
    r"gfx110\d": "RDNA 3",
    r"gfx115\d": "RDNA 3.5",
    r"gfx120\d": "RDNA 4",
}


@lru_cache(maxsize=4096)
def family(architecture: str) -> str:
    """Empty where it is not known."""
    return next((name for pattern, name in _FAMILIES.items() if re.match(rf"{pattern}\b", architecture)), "")


def architecture_label(architecture: str) -> str:
    return f"{architecture} ({name})" if (name := family(architecture)) else architecture
