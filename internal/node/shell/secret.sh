# shellcheck shell=sh
# Prints a secret that all control planes share, for the rollout to carry to the others: a file, or a new key.
. ./base.sh
. ./given/secret.sh

if [ -z "$path" ]; then
  openssl genpkey -algorithm "$kind" -pkeyopt "$option" </dev/null
elif [ -e "$root$path" ]; then
  cat "$root$path"
fi
