"""What `mabcss calibrate` measures of a radio, and the file that keeps it."""
