#!/bin/sh
# Installs or upgrades rarcane as a systemd service.
#
#   sudo deploy/install.sh [--dry-run] [BINARY]
#
# BINARY defaults to the archive's, or to a checkout's bin/rarcane. If the service
# is not healthy afterwards, the old binary and unit are put back.
set -eu

top=$(cd "$(dirname "$0")/.." && pwd)
root=${INSTALL_ROOT:-} # for tests
binary=$root/usr/local/bin/rarcane
unit=$root/etc/systemd/system/rarcane.service
export RARCANE_HOME="$root/etc/rarcane"

say() { printf '%s\n' "$*" >&2; }
fail() { say "install.sh: $*" && exit 1; }
usage() { sed -n '2,7s/^# \{0,1\}//p' "$0"; }

dry='' new=''
for arg; do
	case $arg in
	--dry-run) dry=1 ;;
	-h | --help) usage && exit 0 ;;
	-*) usage >&2 && exit 2 ;;
	*)
		[ -z "$new" ] || { usage >&2 && exit 2; }
		new=$(realpath -m -- "$arg")
		;;
	esac
done

run() {
	if [ "$dry" ]; then echo "would run: $*"; else "$@"; fi
}

# A rename, since a running binary cannot be written to, and half a file must not stay.
put() { # MODE FROM TO
	run install -D -m "$1" "$2" "$3.new"
	run mv -f "$3.new" "$3"
}

# The service has none of this shell's variables, so the check must not either.
restart() {
	systemctl daemon-reload || return
	systemctl reset-failed rarcane.service 2>/dev/null || true # Or the start limit may refuse.
	systemctl restart rarcane.service && env -i RARCANE_HOME="$RARCANE_HOME" "$binary" healthcheck >/dev/null
}

roll_back() {
	journalctl --unit rarcane.service --lines 15 --no-pager --output cat >&2 || true
	if [ ! "$upgrade" ]; then
		systemctl stop rarcane.service
		fail "$version is installed, but is not healthy. Run \`sudo rarcane doctor\`, and then this again."
	fi
	mv -f "$binary.old" "$binary"
	[ ! -e "$unit.old" ] || mv -f "$unit.old" "$unit"
	restart || fail "$version was not healthy. The old binary is back, but is not healthy either. Run \`sudo rarcane doctor\`."
	fail "$version was not healthy. $("$binary" --version) is back, and is."
}

if [ -z "$new" ]; then
	new=$top/rarcane
	[ -f "$new" ] || new=$top/bin/rarcane
fi
[ -f "$new" ] || fail "$new does not exist; run \`make build\`, or name the binary"
version=$("$new" --version) || fail "$new does not run here; take the archive for $(uname -sm)"
case $version in "rarcane "*) ;; *) fail "$new is not rarcane" ;; esac
[ -d "$root/run/systemd/system" ] || fail "systemd is not running here; copy the binary to your PATH, or use the image"
[ ! -e "$root/usr/bin/rarcane" ] || fail "rarcane is installed from a package; upgrade that, or remove it first"
[ "$dry" ] || [ -w "$root/etc" ] || fail "this needs root; run it with sudo"

upgrade=''
if [ -e "$binary" ]; then
	upgrade=1
	run cp -pf "$binary" "$binary.old"
	[ ! -e "$unit" ] || run cp -pf "$unit" "$unit.old"
fi
put 755 "$new" "$binary"
put 644 "$top/systemd/rarcane.service" "$unit"
[ -d "$RARCANE_HOME" ] || run install -d -m 755 "$RARCANE_HOME"

if [ ! -e "$RARCANE_HOME/api-key" ]; then
	if [ ! -t 0 ]; then
		run rm -f "$binary.old" "$unit.old"
		run systemctl daemon-reload
		[ "$dry" ] || say "Installed $version. It has no key yet, so it was not started."
		say "Next: sudo rarcane init && sudo systemctl enable --now rarcane"
		exit 0
	fi
	run "$binary" init
fi

if [ "$dry" ]; then
	echo "would restart, check and enable rarcane.service"
	exit 0
fi
restart || roll_back
rm -f "$binary.old" "$unit.old"
systemctl --quiet enable rarcane.service
say "$version is running, and starts at boot."
