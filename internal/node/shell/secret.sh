# shellcheck shell=sh
# Prints a secret that all control planes share, for the rollout to carry to the others: a file, or a new key.
# It is in base64, and followed by a line that shows that it is whole.
. ./base.sh
. ./given/secret.sh

secret=''
if [ -z "$path" ]; then
  secret=$(openssl genpkey -algorithm "$kind" -pkeyopt "$option" </dev/null)
  secret=$(printf '%s\n' "$secret" | base64)
elif [ -e "$root$path" ]; then
  secret=$(base64 <"$root$path")
fi
printf '%s\nend\n' "$secret"
