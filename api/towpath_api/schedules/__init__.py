"""Jobs on a cron expression."""

from towpath_api.schedules.schedules import Schedules

__all__ = ["Schedules"]
