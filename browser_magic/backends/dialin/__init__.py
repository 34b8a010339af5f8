"""Tabs that have dialled in to the hub. We are the hub's client, even when it runs in this process."""
