"""Shows the answers of `tunescope` as pages."""

import etl  # noqa: F401  (it sets up the released paths, such as dashboard.analysis)
