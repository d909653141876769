# shellcheck shell=sh
# Carries out orders: lock, switch files, restart, wait, prove, and roll back. given/orders.sh
# describes them. A rollout decides them in Go; the renewal script, which people run without the
# provider, works them out in manual/.
#
# What a run has still to do is in $pending, so that the next one finishes it:
#
#   files, edited         the paths that it staged        fingerprint  the node's last one
#   COMPONENT.check       must be seen healthy, and serving its certificates
#   COMPONENT.restart     must be restarted first; for a static pod, it lists the old processes
#   COMPONENT.manifest    has a changed manifest, so the kubelet restarts it
#   COMPONENT.restarted   was restarted, and must be again if the old files come back
#   no-quorum             etcd was unhealthy before       expired      the old files have expired
pending=$state/pending
timeout=${K8SPKI_TIMEOUT:-180}
going_back='' staging='' keys=''

# forget_keys deletes the keys that this run brought and has not put in place.
forget_keys() {
  [ -z "$keys" ] || rm -rf "$keys"
  if [ -n "$staging" ]; then
    each_directory clean || :
    rm -rf "$pending"
  fi
}

finish() { trap - EXIT; forget_keys; exit "$1"; }
refuse() { say "$* Nothing was changed."; finish 2; }

# A failed command's own status could be taken for one of ours.
trap 'say "stopped by the error above; run the script again once that is put right"; forget_keys; exit 1' EXIT
# A lost connection must not leave the node half done.
trap : HUP PIPE

. ./fetch.sh
. ./files.sh
. ./restart.sh
. ./kubelet.sh

lock() {
  (umask 022; mkdir -p "$config")
  if command -v flock >/dev/null; then
    exec 9<"$config"
    flock -n 9 || { say "another renewal is running on this node; wait for it"; finish 4; }
  fi
}

# keep_new_files deletes the saved old files. After it there is no rollback.
keep_new_files() {
  printf '%s\n' "$paths$retained" | write "$state/files"
  # Record the keys that have signed here, so that the renewal script accepts them again.
  for key_tail in $signers; do
    grep -qs "$key_tail" "$state/signers" || echo "$key_tail" >>"$state/signers"
  done
  each_directory clean
  rm -f "$pending/files" "$pending/edited" "$pending/fingerprint" "$pending/no-quorum" "$pending/expired"
}

# fail COMPONENT
fail() {
  reason=$fault
  say "the log of $1 ends:"
  log_of "$1" >&2 || :
  say "$1 did not come back healthy: $reason"
  if has_old_files || [ -d "$pending/aside" ]; then
    [ -e "$pending/expired" ] || roll_back
    say "the old files have expired, so the new ones stay"
    keep_new_files
  fi
  finish 1
}

roll_back() {
  say "putting the old files back"
  going_back=yes
  for component in $components; do
    if [ -e "$pending/$component.manifest" ]; then : >"$pending/$component.restarted"; fi
    if [ -e "$pending/$component.restarted" ]; then schedule restart "$component"; fi
  done
  note_old_processes manifest
  each_directory switch old
  note_old_processes restart
  undo_enrolment
  # No static pod starts while the kubelet is down.
  if [ -e "$pending/kubelet.restarted" ] && [ -z "$hooks" ] && ! restored kubelet; then restart kubelet || :; fi
  for component in $components; do
    [ -e "$pending/$component.restarted" ] || continue
    cycle "$component" restored || say "$component is not healthy with the old files either; look at its log"
  done
  each_directory clean
  if [ -e "$pending/fingerprint" ]; then mv -f "$pending/fingerprint" "$state/fingerprint"; fi
  rm -rf "$pending"
  finish 1
}

switch_files() {
  (umask 022; mkdir -p "$state")
  unfinished=$(lines_of "$pending/files")
  directories=$(staging_directories)
  # Until the switch, a failure can undo all that this run did, unless it is finishing an earlier run.
  if [ ! -d "$pending" ]; then
    mkdir "$pending"
    has_old_files || staging=yes
  fi
  each_directory settle
  each_directory forget_staged
  # Record the old file list and etcd's health now; after the switch we cannot tell what they were.
  [ -e "$state/files" ] || printf '%s\n' "$delivered" | write "$state/files"
  if ! has_old_files; then
    rm -f "$pending/no-quorum"
    if [ -z "$hooks" ] && lacks_quorum; then : >"$pending/no-quorum"; fi
  fi
  printf '%s\n' "$paths" >>"$pending/files"
  printf '%s\n' "$edited" >>"$pending/edited"

  each_line "$unfinished" stage_undo
  stage_orders
  staging=''
  if [ -e "$state/fingerprint" ]; then mv -f "$state/fingerprint" "$pending/fingerprint"; fi
  note_old_processes manifest
  each_directory switch new
  note_old_processes restart
  begin_enrolment
}

# bring_up_all sets $waiting if etcd has no quorum yet.
bring_up_all() {
  waiting=''
  revive_kubelet || fail kubelet
  stop_api_server || fail kube-apiserver
  for component in $components; do
    [ -e "$pending/$component.check" ] || continue
    changed=yes
    select_component "$component"
    if [ "$runner" = none ] || { [ -n "$pod" ] && [ "$runner" = kubelet ] && [ ! -s "$pending/$component.restart" ]; }; then
      say "$component does not run on this node, and will read its files when it does"
    elif [ -n "$waiting" ]; then
      # The component cannot be healthy while etcd has no quorum. Restart it now, and it will recover with etcd.
      if [ -e "$pending/$component.restart" ]; then cycle "$component" true || fail "$component"; fi
    elif [ "$component" = etcd ] && [ -e "$pending/no-quorum" ]; then
      bring_up etcd seeks_peers || fail etcd
      within "$patience" well etcd || waiting=yes
    else
      bring_up "$component" well || fail "$component"
    fi
  done
}

carry_out() {
  switch_files
  bring_up_all
  if [ -n "$waiting" ]; then
    keep_new_files
    say "the new files are in place, but etcd has no quorum yet; renew the next member's node, and then run this script again"
    finish 5
  fi
  finish_enrolment || fail kubelet
  for component in $components; do
    within "$timeout" passes "$component" proof || fail "$component"
  done
  keep_new_files
  [ -z "$fingerprint" ] || echo "$fingerprint" | write "$state/fingerprint"
  rm -rf "$pending"
  if [ -n "$changed" ]; then say renewed; else say "up to date"; fi
}
