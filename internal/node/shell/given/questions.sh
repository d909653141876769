# shellcheck shell=sh disable=SC2034
# What observe.sh is asked. observe.go writes these anew, and this file is in no script.

# The components whose units and processes matter. It is empty if only files and checks do.
components=''
# The fields of a kubeconfig that hold no secret, as a regular expression.
public_fields=''
# The users that a file may be given to.
users=''
# each_source COMMAND runs COMMAND FORM PATH... FORM is how much of the files may leave the node:
# text (all), pem (certificates and public keys), kubeconfig ($public_fields) or digest.
each_source() { :; }
# each_key COMMAND runs COMMAND PATH TAIL..., to ask which of some public keys a private key fits.
each_key() { :; }
# each_private_key COMMAND runs COMMAND PATH, to ask for a key's public half.
each_private_key() { :; }
# each_question COMMAND runs COMMAND ID, followed by the arguments of probe, for each check.
each_question() { :; }
