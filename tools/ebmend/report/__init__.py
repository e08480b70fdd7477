"""The typed report of a build request, and `report.json`, in which it is stored."""
