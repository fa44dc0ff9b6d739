"""Results as logs, tables, figures and sentences."""
