"""`mabcss report`: a log, a survey or a recording, in one pass and bounded memory, as one page."""
