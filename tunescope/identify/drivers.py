"""Tells two OpenCL drivers for the same hardware apart by how they name it."""

from etl.clblast.names import driver_marks, same_product
from etl.records import DEFAULT, Device


def same_product_and_driver(one: Device, other: Device) -> bool:
    """Returns whether two devices are the same product under the same driver, so that they can share timings.

    The PoCL and Mesa drivers add text to a device's name, and only the manufacturer's driver reports an architecture.
    An empty architecture means that it is unknown, and matches any driver.
    """
    architectures = one.architecture, other.architecture
    only_one_reports_it = all(architectures) and architectures.count(DEFAULT) == 1
    has_same_marks = driver_marks(one.device) == driver_marks(other.device)
    return same_product(one, other) and has_same_marks and not only_one_reports_it
