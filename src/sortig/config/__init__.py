"""The keys of a config, sample sheets, and the sizes of jobs."""
