#!/bin/sh
# Usage: haproxy.sh CONFIG
set -eu

# Debian keeps it off an ordinary user's PATH.
PATH=$PATH:/usr/sbin
haproxy -v | sed -n 's/^HAProxy \(version [0-9.]*\).*/\1/p'
exec haproxy -db -f "$1"
