"""The comparison protocol, its pipeline stages, its reports and its tracking."""
