"""The TSV reports and the report page."""
