"""Navigation. Start with `streamlit run dashboard/app.py`."""

import sys
from pathlib import Path

# Streamlit puts only this file's folder on the path.
if (root := str(Path(__file__).resolve().parent.parent)) not in sys.path:
    sys.path.insert(0, root)

from dashboard.ui.frame import View, navigate

navigate(
    [
        View("explore", "Explore"),
        View("compare", "Compare"),
        View("outliers", "Outliers"),
        View("device", "My device"),
        View("runs", "Runs"),
    ]
)
