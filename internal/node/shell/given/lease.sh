# shellcheck shell=sh disable=SC2034
# What lease.sh does: look, take, renew or release, for whom, and after how many seconds another's lease lapses.
verb='' owner='' life=''
