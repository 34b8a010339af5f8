"""The page's own data: its APIs, its traffic, its files and its looks."""
