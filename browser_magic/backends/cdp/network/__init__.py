"""Listening to a tab's own traffic and downloads, on sessions that no run shares."""
