"""A page that does what its link says, on a server where visitors may keep 10 MB. The tests of the room start it."""

import time
from pathlib import Path
from weakref import WeakSet

import numpy as np
import streamlit as st

from dashboard.ui import room, session
from etl import limits
from etl.errors import LimitError
from etl.worker import Allowance
from tests.limits import jobs
from tunescope import guarded

limits.KEPT_BYTES, limits.KEPT_RESERVE_BYTES, limits.KEPT_LITTLE_BYTES = 10 * limits.MB, 2 * limits.MB, limits.MB
link = st.query_params


class Given:
    def __init__(self, megabytes):
        self.data = np.zeros(int(megabytes * limits.MB), np.uint8)


@st.cache_resource
def alive():
    return WeakSet()


def hold(megabytes):
    given = Given(megabytes)
    alive().add(given)
    session.hold("given", given)


def take(key):
    st.session_state["uploader"] = f"{key}+"
    try:
        files = session.take_uploads([st.session_state[key]])
    except LimitError as error:
        st.error(str(error))
        return
    st.markdown(f"took {len(files[0][1])} bytes")
    if files[0][0] == "held":
        try:
            session.hold("file's content", files[0][1] + b"read")
        except LimitError as error:
            st.error(str(error))
    if files[0][0] == "slow":  # its content is a folder, as for `jobs.work_until`
        folder = Path(files[0][1].decode())
        (folder / "started").touch()
        while not (folder / "stop").exists():
            time.sleep(0.02)
        room.enter()


session.begin()
uploader = st.session_state.get("uploader", "file")
st.file_uploader("File", key=uploader, on_change=take, args=(uploader,))
try:
    if "hold" in link:
        hold(float(link["hold"]))
    if "drop" in link:
        session.hold("given", None)
    if "grow" in link:
        st.session_state["unannounced"] = Given(float(link["grow"]))
    if "work" in link:
        guarded._call("work", Allowance(600, 1000 * limits.MB), jobs.work_until, link["work"], "a")
except LimitError as error:
    st.error(str(error))
held = session.held("given")
st.markdown(f"holds {held.data.nbytes // limits.MB if held else 0} MB")
st.markdown(f"all keep {room.used_bytes() // limits.MB} MB in {len(alive())} values")
del held
