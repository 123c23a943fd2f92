"""Navigation. Start with `streamlit run dashboard/app.py`."""

import sys
from pathlib import Path

# Streamlit puts only this file's folder on the path.
if (root := str(Path(__file__).resolve().parent.parent)) not in sys.path:
    sys.path.insert(0, root)

from dashboard.offline import forbid_address_lookups
from dashboard.ui.frame import View, navigate

forbid_address_lookups()
navigate(
    [
        View("explore", "Explore"),
        View("compare", "Compare"),
        View("outliers", "Outliers"),
        View("device", "My device"),
        View("runs", "Runs"),
        View("changes", "Changes"),
        View("review", "Patch review"),
        View("coverage", "Coverage"),
        View("sql", "SQL"),
    ]
)
