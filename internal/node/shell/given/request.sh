# shellcheck shell=sh disable=SC2034
# What request.sh sends. request.go writes these anew, and this file is in no script.
method='' url='' accept='' content_type='' body=''
# Paths on the node. fetch says what an empty key means.
ca='' certificate='' key=''
# In seconds.
limit=''
