"""The mabcss command."""
