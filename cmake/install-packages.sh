#!/bin/sh
# Usage: install-packages.sh GROUP
# Installs the missing packages of a group of packages.txt on Debian. On another
# system, names those that seem to be missing and fails.
set -eu

group=$1
system=$(. /etc/os-release 2>/dev/null && echo "$ID") || system=unknown

is_present() { # package, probe
  if [ "$system" = debian ]; then
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
    return
  fi
  name=${2#*:}
  case $2 in
  command:*) command -v "$name" >/dev/null ;;
  module:*) python3 -c "import $name" 2>/dev/null ;;
  file:*)
    llvm=$(llvm-config-22 --prefix 2>/dev/null) || llvm=/usr
    [ -e "/usr/$name" ] || [ -e "/usr/local/$name" ] || [ -e "$llvm/$name" ]
    ;;
  esac
}

set --
while read -r entry_group package probe; do
  if [ "$entry_group" = "$group" ] && ! is_present "$package" "$probe"; then
    set -- "$@" "$package"
  fi
done <"$(dirname "$0")/packages.txt"
[ $# -gt 0 ] || exit 0

if [ "$system" != debian ]; then
  echo "Install your system's equivalents of these Debian packages: $*" >&2
  exit 1
fi

as_root=
if [ "$(id -u)" -ne 0 ]; then
  if ! command -v sudo >/dev/null; then
    echo "There is no sudo. As root, run: apt-get install $*" >&2
    exit 1
  fi
  as_root=sudo
fi
echo "Installing $*"
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
