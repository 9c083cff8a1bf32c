#!/usr/bin/env bash
# Installs or upgrades the service, keeping its configuration and state.
#
#   sudo systemd/install.sh [--retrainer] [--wheel FILE] [SITE]
#
#   SITE          the first time: a site file to copy to /etc, with the files that it names
#   --retrainer   the upstream retrainer instead of the gateway
#   --wheel FILE  install this, and not the clone or the kit that the script is in
#
# PYTHON names another interpreter than /usr/bin/python3.
set -euo pipefail
umask 022

here=$(dirname "$(realpath "$0")")
python=${PYTHON:-/usr/bin/python3}
name=plumewatch program=plumewatch extra='' package=$(dirname "$here") site='' sources=()

fail() { echo "install.sh: $*" >&2; exit 2; }

if [[ -d $here/wheels ]]; then
    package=$(echo "$here"/wheels/plumewatch-*.whl)
    sources=(--no-index --find-links "$here/wheels")
fi
while (($#)); do
    case $1 in
        --retrainer) name=plumewatch-retrainer program=plumewatch-export extra='[retrain]' ;;
        --wheel) package=$(realpath -e "${2:?needs a file}"); shift ;;
        -h | --help) sed -n '2,/^set /s/^# \?//p' "$0"; exit ;;
        -*) fail "there is no option $1; see --help." ;;
        *) site=$(realpath -es "$1") ;;
    esac
    shift
done
opt=/opt/$name etc=/etc/$name

[[ -f $here/$name.service ]] || fail "a kit holds only the gateway; install the retrainer from a clone."
((EUID == 0)) || fail "run it with sudo."
[[ -d /run/systemd/system ]] || fail "systemd is not running on this machine."
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "it needs Python 3.11 or later; name one with PYTHON=/path/to/python3."
case $("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))') in
    /home/* | /root/*) fail "the service cannot see $python, which is in a home folder." ;;
esac
[[ -z $site || ! -e $etc/site.toml ]] ||
    fail "$etc/site.toml exists, and is never overwritten. Edit it, or leave SITE out to upgrade."

# Each release has its own folder, so the one that runs is untouched until the new one is whole.
mkdir -p "$opt"
exec {lock}<"$opt"
flock --nonblock "$lock" || fail "another installation is under way."
previous=$(readlink "$opt/current" || true)
release=$(mktemp -d "$opt/release-XXXXXX")
chmod 755 "$release"
trap '[[ $(readlink "$opt/current") == "$release" ]] || rm -rf "$release"' EXIT

echo "Installing into $release"
if ((${#sources[@]})); then
    "$python" -m venv --without-pip "$release"
    pip=("$release/bin/python" "$(echo "$here"/wheels/pip-*.whl)/pip")
else
    "$python" -m venv "$release" || fail "on Debian and Ubuntu, install python3-venv first."
    pip=("$release/bin/pip")
fi
"${pip[@]}" install --quiet --disable-pip-version-check --no-cache-dir "${sources[@]}" "$package$extra"
"$release/bin/python" -I -c 'import plumewatch.service.daemon' ||
    fail "this release does not run on this machine, so nothing was changed."

id "$name" &>/dev/null ||
    useradd --system --user-group --home-dir "/var/lib/$name" --shell /usr/sbin/nologin "$name"
[[ -d $etc ]] || install -d -m 2750 -g "$name" "$etc"
install -d -m 750 -o "$name" -g "$name" "/var/lib/$name"
[[ -e $etc/state ]] || ln -sfn "/var/lib/$name" "$etc/state"
if [[ -n $site ]]; then
    "$release/bin/plumewatch" check "$site" >/dev/null
fi
if [[ -n $site || -e $etc/site.toml ]]; then
    "$release/bin/python" -I "$here/place_site.py" "${site:-$etc/site.toml}" "$etc"
    (cd / && runuser -u "$name" -- "$release/bin/plumewatch" check "$etc/site.toml") ||
        fail "the service was left as it was. Put that right, and run this again without SITE."
fi

switch_to() {
    sync --file-system "$1"
    ln -sfn "$1" "$opt/next"
    mv -T "$opt/next" "$opt/current"
    ln -sf "$opt/current/bin/$program" /usr/local/bin/
    install -m 644 "$1/$name.service" /etc/systemd/system/
    systemctl daemon-reload
}
cp "$here/$name.service" "$release/"
switch_to "$release"

needed=(site.toml ${extra:+signing.key})
for file in "${needed[@]}"; do
    if [[ ! -e $etc/$file ]]; then
        echo "Installed. It needs $etc/$file; then: sudo systemctl enable --now $name"
        exit
    fi
done
systemctl enable --quiet "$name"
# The new release may migrate the database before it fails, and the one before would refuse that.
shopt -s nullglob
state=/var/lib/$name saved=$release/database-before
systemctl stop "$name"
mkdir -m 700 "$saved"
for file in "$state"/*.db{,-wal}; do cp -a "$file" "$saved"; done
if ! systemctl restart "$name"; then
    journalctl --unit "$name" --lines 10 --no-pager >&2
    [[ -n $previous ]] || fail "the service did not start."
    systemctl stop "$name"
    for file in "$saved"/*.db; do rm -f "$state/${file##*/}"{,-wal,-shm}; done
    for file in "$saved"/*; do cp -a "$file" "$state"; done
    switch_to "$previous"
    systemctl restart "$name"
    fail "the new release did not start, so the one before is running again."
fi
rm -r "$saved"
find "$opt" -maxdepth 1 -name 'release-*' ! -path "$release" -exec rm -rf {} +
echo "$name is running. Follow it with: journalctl -fu $name"
