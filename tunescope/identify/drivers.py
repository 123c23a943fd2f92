"""Tells two OpenCL drivers of one product apart, by how they name it."""

from etl.clblast.names import driver_marks, same_product
from etl.records import DEFAULT, Device


def same_product_and_driver(one: Device, other: Device) -> bool:
    """Whether timings of one device hold for the other. An empty architecture is unknown, and fits any driver.

    PoCL and Mesa add to a device's name, and only the maker's own driver reports an architecture.
    """
    architectures = one.architecture, other.architecture
    only_one_reports_it = all(architectures) and architectures.count(DEFAULT) == 1
    has_same_marks = driver_marks(one.device) == driver_marks(other.device)
    return same_product(one, other) and has_same_marks and not only_one_reports_it
