#!/bin/sh
# Installs one Debian package. On any other system, says what to install.
set -eu

if ! grep -qs '^ID=debian' /etc/os-release; then
  echo "Please install $1 with your system's package manager, then run make again." >&2
  exit 1
fi
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
echo "Installing Debian's $1 package." >&2
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq "$1" >/dev/null
