"""The Chrome DevTools Protocol backend."""
