#!/bin/sh
# shellcheck disable=SC1003,SC1078,SC1079,SC1112,SC2016,SC2034,SC2317,SC2329
#
# The renewal script, which people run by hand. No provider is there to decide for it, so manual/
# works out its orders on the node.

# The braces make the shell read the whole script before running any of it: it may arrive
# on standard input, cut short.
{
. ./base.sh
. ./given/bundle.sh
. ./library.sh
. ./manual/certificates.sh
. ./manual/components.sh
. ./manual/orders.sh
. ./manual/guards.sh

checking=${K8SPKI_CHECK:-0} force=${K8SPKI_FORCE:-0}
check_settings
[ "$checking" = 1 ] || lock
delivered=$(delivered_paths)
check_bundle

if [ "$checking" = 1 ]; then
  stage_orders
  if [ -n "$changed" ]; then finish 3; fi
  finish 0
fi
carry_out
if [ -n "$aside" ] && [ -e "$own_certificate" ] && needs_certificate; then
  say "the leading controller manager gave the kubelet a certificate from the other CA; run this script again when every control plane is renewed"
fi
finish 0
}
