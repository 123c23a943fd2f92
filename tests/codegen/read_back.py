"""Usage: read_back.py FOLDER READER. Runs FOLDER/tuning.py on a pyopencl device, then read_back.cpp as a library."""

import ctypes
import importlib
import sys

import pyopencl

folder, reader = sys.argv[1:]
device = pyopencl.get_platforms()[0].get_devices()[0]
context = pyopencl.Context([device])  # before CLBlast is loaded
sys.path.insert(0, folder)
tuning = importlib.import_module("tuning")
try:
    tuning.override_tuning(device)
    tuning.override_tuning(device)
finally:
    arguments = [b"reader", b"Xdot", b"32", b"Xgemm", b"6464"]
    ctypes.CDLL(reader).main(len(arguments), (ctypes.c_char_p * len(arguments))(*arguments))
