"""The page "My device": whether CLBlast is tuned for a device or a fleet, and how to make it faster."""

from dashboard.views.device.page import show

__all__ = ["show"]
