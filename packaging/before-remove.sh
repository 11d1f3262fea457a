#!/bin/sh
# dpkg says "remove" and rpm 0, unless this is an upgrade. The stores stay.
set -e
if { [ "$1" = remove ] || [ "$1" = 0 ]; } && [ -z "${DPKG_ROOT-}" ] && [ -d /run/systemd/system ]; then
	systemctl disable --now busway.service
fi
