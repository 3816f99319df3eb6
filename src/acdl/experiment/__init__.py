"""The comparison protocol, its stages, tracking and reports. Internal."""
