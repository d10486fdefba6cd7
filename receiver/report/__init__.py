"""`mabcss report`: a log, read once and in bounded memory, as one page."""
