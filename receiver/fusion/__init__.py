"""`mabcss fuse`: several receivers as one."""
