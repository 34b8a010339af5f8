"""The hub: one loopback port for tabs that dial in, the HTTP API and the bus.

Only `server` and the routes need aiohttp; `snippet` does not.
"""
