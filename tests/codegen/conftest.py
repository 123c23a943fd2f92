import shutil
from pathlib import Path

import pytest

from tests.codegen.building import HERE, compile_in
from tests.conftest import need


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """A folder with the disguise, and the reader built for each form."""
    need(shutil.which("g++") and Path("/usr/include/clblast.h").exists(), "g++ and libclblast-dev")
    folder = tmp_path_factory.mktemp("tools")
    compile_in(folder, "gcc", "-shared", "-fPIC", HERE / "disguise.c", "-o", "disguise.so", "-ldl")
    compile_in(folder, "g++", "-c", HERE / "read_back.cpp", "-DAPPLY_C", "-o", "c.o")
    compile_in(folder, "g++", "-c", HERE / "read_back.cpp", "-DAPPLY_CPP", "-o", "cpp.o")
    compile_in(folder, "g++", "-c", "-fPIC", HERE / "read_back.cpp", "-o", "plain.o")
    compile_in(folder, "g++", "plain.o", "-o", "plain", "-lclblast", "-lOpenCL")
    compile_in(folder, "g++", "-shared", "plain.o", "-o", "reader.so", "-lclblast", "-lOpenCL")
    return folder
