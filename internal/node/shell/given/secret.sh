# shellcheck shell=sh disable=SC2034
# The file that secret.sh prints. Without one it prints a new key, of openssl's algorithm $kind.
path='' kind='' option=''
