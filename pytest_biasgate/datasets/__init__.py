"""Find files and labels, decode images, sample them and group their copies."""
