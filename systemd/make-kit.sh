#!/usr/bin/env bash
# Builds a kit that installs the gateway's service with no internet. Run it in a clone.
#
#   systemd/make-kit.sh [ARCH [PYTHON]]
#
#   ARCH    what `uname -m` prints on the gateway: aarch64 or x86_64 (default: this machine's)
#   PYTHON  the gateway's version of Python (default: 3.11)
set -euo pipefail

clone=$(dirname "$(dirname "$(realpath "$0")")")
arch=${1:-$(uname -m)} version=${2:-3.11}
if [[ ! $arch =~ ^(aarch64|x86_64)$ || ! $version =~ ^3\.[0-9]+$ ]]; then
    sed -n '2,/^set /s/^# \?//p' "$0" >&2
    exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=plumewatch-kit-$arch-python$version
kit=$work/$name
mkdir "$kit"
python3 -m venv "$work/tools"
pip=("$work/tools/bin/pip" --quiet --disable-pip-version-check)

# Wheels for any Linux with glibc 2.28 or later. pip must be told each tag.
platforms=("--platform=manylinux2014_$arch")
for glibc in {17..28}; do platforms+=("--platform=manylinux_2_${glibc}_$arch"); done
"${pip[@]}" wheel --no-deps --wheel-dir "$work" "$clone"
"${pip[@]}" download --only-binary :all: --python-version "$version" "${platforms[@]}" \
    --dest "$kit/wheels" "$work"/plumewatch-*.whl pip

cp -r "$clone"/systemd/{install.sh,place_site.py,plumewatch.service} "$clone/edge_config" "$kit"
tar -C "$work" -czf "$name.tar.gz" "$name"
echo "Wrote $name.tar.gz. On the gateway: tar xf $name.tar.gz && sudo $name/install.sh SITE"
