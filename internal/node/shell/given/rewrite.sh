# shellcheck shell=sh disable=SC2034
# What rewrite.sh sends. storage.go writes these anew, and this file is in no script.
. ./given/request.sh
# each_path COMMAND runs COMMAND PATH for each. A path is escaped as in a URL, and follows $url.
each_path() { :; }
