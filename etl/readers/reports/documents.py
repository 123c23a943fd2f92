"""Finds devices in JSON: the output of `clinfo --json`, and files of timings."""

import json
from collections.abc import Iterator
from typing import Any

from etl.errors import InputError
from etl.readers.reports.device_strings import Limits, Mention, platform_text
from etl.readers.timing_files.json_formats import read_timings
from etl.readers.timing_files.timing_json import START
from etl.records import DEFAULT


def _clinfo_device(device: dict[str, Any], platform: dict[str, Any]) -> Mention:
    architecture = None
    if isinstance(major := device.get("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV"), int):
        architecture = f"SM{major}.{device['CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV']}"
    return Mention(
        line=1,
        name=str(device["CL_DEVICE_NAME"]),
        vendor=str(device["CL_DEVICE_VENDOR"]),
        type_bits=", ".join(device["CL_DEVICE_TYPE"]["type"]),
        architecture=architecture,
        board=str(device.get("CL_DEVICE_BOARD_NAME_AMD", "")),
        language=str(device.get("CL_DEVICE_OPENCL_C_VERSION", "")),
        extensions=str(device.get("CL_DEVICE_EXTENSIONS", "")),
        driver=str(device.get("CL_DRIVER_VERSION", "")),
        limits=Limits(
            threads=int(device["CL_DEVICE_MAX_WORK_GROUP_SIZE"]),
            local_bytes=int(device["CL_DEVICE_LOCAL_MEM_SIZE"]),
            shape=tuple(map(int, device["CL_DEVICE_MAX_WORK_ITEM_SIZES"])),
        ),
        platform=platform_text(
            str(platform["CL_PLATFORM_NAME"]), str(platform["CL_PLATFORM_VENDOR"]), str(platform["CL_PLATFORM_VERSION"])
        ),
    )


def _clinfo_devices(text: str, file: str) -> list[Mention]:
    try:
        document = json.loads(text)
        return [
            _clinfo_device(device, platform)
            for platform, devices in zip(document["platforms"], document["devices"], strict=True)
            for device in devices.get("online", [])
        ]
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        cause = "is not the whole output of `clinfo --json`. Run `clinfo` without options and give its output."
        raise InputError(file, cause) from None


def _timed_devices(text: str, file: str) -> Iterator[Mention]:
    for stage in read_timings(text, file):
        # In a stage, `default` means that there is no architecture, and "" that the file does not give it.
        architecture = "" if stage.architecture == DEFAULT else stage.architecture or None
        # A tuner writes the platform's version, which is not the driver's.
        driver = stage.conditions.driver if stage.conditions.method else ""
        yield Mention(1, stage.device, stage.vendor, stage.device_type, architecture, driver=driver)


def json_devices(text: str, file: str) -> list[Mention]:
    if '"CL_PLATFORM_NAME"' in text[:START]:
        return _clinfo_devices(text, file)
    return list(_timed_devices(text, file))
