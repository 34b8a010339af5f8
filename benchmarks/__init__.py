"""Speed against pychrome, Playwright and a bare socket. Run `make bench`."""
