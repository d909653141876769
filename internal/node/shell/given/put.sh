# shellcheck shell=sh
# each_file COMMAND runs COMMAND with the arguments of put, for each file. storage.go writes this anew.
each_file() { :; }
