"""Find, download and verify sources, and present the files in them that patches ask for."""
