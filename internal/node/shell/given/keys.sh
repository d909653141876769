# shellcheck shell=sh disable=SC2034
# What keys.sh makes. keys.go writes these anew, and this file is in no script.

# Tells these keys from those of another apply.
batch=''
# each_key_order COMMAND runs COMMAND with the arguments of make_key, for each key.
each_key_order() { :; }
