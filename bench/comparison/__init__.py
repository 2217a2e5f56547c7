"""What bench/compare runs. rows.py says what is measured, and probes/ how."""
