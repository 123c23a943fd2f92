"""Navigation. Start with `streamlit run dashboard/app.py`."""

import sys
from pathlib import Path

# Streamlit puts only this file's folder on the path.
if (root := str(Path(__file__).resolve().parent.parent)) not in sys.path:
    sys.path.insert(0, root)

from dashboard.offline import forbid_address_lookups
from dashboard.ui.frame import View, navigate
from dashboard.views import changes, compare, coverage, device, explore, outliers, review, runs, sql

forbid_address_lookups()
navigate(
    [
        View("explore", "Explore", explore.show),
        View("compare", "Compare", compare.show),
        View("outliers", "Outliers", outliers.show),
        View("device", "My device", device.show),
        View("runs", "Runs", runs.show),
        View("changes", "Changes", changes.show),
        View("review", "Patch review", review.show),
        View("coverage", "Coverage", coverage.show),
        View("sql", "SQL", sql.show),
    ]
)
