#!/bin/sh
# Checks the unit's hardening, the scrape config and the alerts. Needs systemd-analyze and promtool.
set -eu
cd "$(dirname "$0")/.."

# The threshold is in tenths.
if report=$(systemd-analyze security --offline=true --threshold=12 --no-pager systemd/rarcane.service); then
	echo "$report" | grep 'Overall exposure'
else
	echo "$report"
	echo "check.sh: the unit's exposure must be 1.2 or less" >&2
	exit 1
fi

cd deploy/prometheus
promtool check config --syntax-only prometheus.yml
promtool check rules --lint-fatal alerts.yml
promtool test rules alerts_test.yml
