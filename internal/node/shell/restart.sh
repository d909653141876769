# shellcheck shell=sh
# Restarts components, and waits until they pass their checks. It finds their processes in /proc,
# since a node need not have a client for its container runtime.

# How long to wait for a server to reload a file, or for etcd to find a quorum that it had lost.
patience=20
if [ "$timeout" -lt "$patience" ] 2>/dev/null; then patience=$timeout; fi

# With the user's own restart or health commands we cannot tell what a server has reloaded, so every change restarts it.
hooks=${K8SPKI_RESTART:-}${K8SPKI_HEALTH:-}

# select_component COMPONENT sets the variables that `describe` does.
select_component() {
  runner=none data_dir='' pause=6 pod='' arguments=''
  describe "$1"
  if [ -n "${K8SPKI_RESTART:-}" ]; then runner=hook; fi
}

# processes_of COMPONENT lists the processes of the component that was selected last. Two etcds differ by their data directory.
processes_of() (
  if [ -n "$pod" ]; then pod_processes; exit; fi
  grep -lsx "$(printf %.15s "${1%-events}")" "$root"/proc/[0-9]*/comm | while IFS= read -r process; do
    process=${process%/comm}
    on_host "$process" || continue
    [ -z "$data_dir" ] || cat "$process/cmdline" "$process/environ" 2>/dev/null | tr '\0' '\n' |
      grep -qxF -e "--data-dir=$data_dir" -e "ETCD_DATA_DIR=$data_dir" -e "$data_dir" || continue
    echo "${process##*/}"
  done
)

# pod_processes goes by the pod's UID, which ends the name of its log folder and is in the name of
# its cgroups. It leaves out the sandbox, whose cgroup is that of the program pause.
pod_processes() {
  for folder in "$root/var/log/pods/${pod}_"*; do
    members=$(grep -lsF "pod${folder##*_}" "$root"/proc/[0-9]*/cgroup | sed 's|.*/\([0-9]*\)/cgroup$|\1|') sandbox=''
    for process in $members; do
      if grep -qsx pause "$root/proc/$process/comm"; then sandbox=$root/proc/$process/cgroup; fi
    done
    for process in $members; do
      if [ -z "$sandbox" ] || ! cmp -s "$sandbox" "$root/proc/$process/cgroup"; then echo "$process"; fi
    done
  done
}

# signal NAME PROCESS... first compares command lines, because under K8SPKI_ROOT the same number may be another process.
signal() {
  signal_name=$1
  shift
  for process; do
    if cmp -s "$root/proc/$process/cmdline" "/proc/$process/cmdline"; then kill -s "$signal_name" "$process" 2>/dev/null || :; fi
  done
}

# schedule check|restart|replace COMPONENT. The kubelet replaces a pod whose manifest changes.
schedule() {
  : >"$pending/$2.check"
  if [ "$1" != check ] || [ -n "$hooks" ]; then : >"$pending/$2.restart"; fi
  if [ "$1" = replace ]; then : >"$pending/$2.manifest"; fi
}

# note_old_processes restart|manifest records the processes of the static pods that are to restart in that way. A
# process that later ends by itself, as a controller does while its etcd is away, then needs no second restart.
note_old_processes() {
  for component in $components; do
    [ -e "$pending/$component.restart" ] || continue
    if [ -e "$pending/$component.manifest" ]; then [ "$1" = manifest ]; else [ "$1" = restart ]; fi || continue
    select_component "$component"
    [ "$runner" = kubelet ] || continue
    # A container that is just starting has mounted the old files, and has no process yet.
    [ -n "$(processes_of "$component")" ] || sleep 1
    processes_of "$component" >"$pending/$component.restart"
  done
}

survivors() {
  for process in $(processes_of "$1"); do
    if listed "$old_processes" "$process"; then echo "$process"; fi
  done
}

# restart COMPONENT [VERB] ends a static pod's process, which the kubelet starts again at once. A changed
# manifest would do too, but takes 10 seconds more, and for etcd minutes: the kubelet first tries to
# tell the API. Descriptor 9 holds the lock, which a restarted daemon must not inherit.
restart() {
  say "${2:-restarting} $1"
  select_component "$1"
  fault="it could not be restarted" old_processes=$(processes_of "$1")
  since=$(date +%s) nudges=0 idle_since=''
  : >"$pending/$1.restarted"
  case $runner:$1 in
    hook:*) sh -c "$K8SPKI_RESTART" k8spki "$1" ;;
    kubelet:*)
      if [ -e "$pending/$1.restart" ]; then old_processes=$(cat "$pending/$1.restart"); fi
      # shellcheck disable=SC2046 # a word for each
      [ -e "$pending/$1.manifest" ] || signal TERM $(survivors "$1") ;;
    # Its unit counts as started only once it has a quorum.
    *:etcd | *:etcd-events) systemctl restart --no-block "$1" ;;
    *) systemctl restart "$1" ;;
  esac </dev/null 9>&-
}

# nudge COMPONENT speeds up a static pod's restart. An API server that has closed its port waits a minute for its
# watches, unless it gets a second signal. etcd waits for its watches until it is killed, and has handed over its
# leadership by then. The kubelet delays a container that has ended before by up to five minutes, and forgets that delay
# when it is restarted itself.
nudge() {
  [ "$runner" = kubelet ] || return 0
  moment=$(date +%s)
  if [ -z "$running" ]; then
    idle_since=${idle_since:-$moment}
    [ "$idle_since" != over ] && [ "$moment" -ge $((idle_since + 8)) ] || return 0
    idle_since=over
    say "restarting kubelet, which has not started $1"
    systemctl restart kubelet </dev/null 9>&- || :
  elif [ "$moment" -ge $((since + (nudges + 1) * pause)) ]; then
    nudges=$((nudges + 1))
    # shellcheck disable=SC2046 # a word for each
    signal "$(if [ "$nudges" = 1 ]; then echo TERM; else echo KILL; fi)" $(survivors "$1")
  fi
}

# stop_api_server comes first where both it and etcd must restart. Its open requests then finish while
# etcd still answers, its clients move on to another server, and etcd has no watches left to wait for.
stop_api_server() {
  [ ! -e "$pending/no-quorum" ] || return 0
  for component in etcd kube-apiserver; do
    [ -s "$pending/$component.restart" ] && [ ! -e "$pending/$component.manifest" ] || return 0
    select_component "$component"
    [ "$runner" = kubelet ] || return 0
  done
  restart kube-apiserver stopping && within "$timeout" has_ended kube-apiserver
}
has_ended() {
  fault="its old process still runs" running=$(survivors "$1")
  [ -z "$running" ] || { nudge "$1"; return 1; }
}

# replaced COMPONENT succeeds once only new processes run, so that no old one can answer for them.
replaced() {
  [ "$runner" != hook ] || return 0
  running=$(processes_of "$1")
  fault="its old process still runs"
  for process in $old_processes; do
    if listed "$running" "$process"; then return 1; fi
  done
  fault="no new process runs"
  [ -n "$running" ] || return 1
  fault="it does not run with its new flags"
  [ -z "$arguments" ] || [ -n "$going_back" ] || [ "$(tr '\0' '\n' 2>/dev/null <"$root/proc/${running%%"$newline"*}/cmdline" | sed 1d)" = "$arguments" ]
}

# passes COMPONENT KIND... runs its checks of those kinds, and leaves the first failure in $fault.
passes() {
  checked=$1
  shift
  kinds=" $* " fault=''
  if [ -z "${K8SPKI_HEALTH:-}" ]; then
    each_check "$checked" run_check
  elif holds "$kinds" ' health ' ' restored '; then
    sh -c "$K8SPKI_HEALTH" k8spki "$checked" </dev/null >/dev/null 2>&1 9>&- || fault="it fails its health check"
  fi
  [ -z "$fault" ]
}
run_check() {
  if [ -n "$fault" ] || ! holds "$kinds" " $1 "; then return 0; fi
  failure=$2
  shift 2
  probe "$@" || fault=$failure
}

healthy() { passes "$1" health; }
well() { passes "$1" health served peer; }
restored() { passes "$1" restored; }

# Until it has a quorum, etcd answers only its peers.
seeks_peers() { [ -n "$(processes_of etcd)" ] && passes etcd peer; }

# within SECONDS COMMAND...
within() {
  deadline=$(($(date +%s) + $1))
  shift
  until "$@"; do
    [ "$(date +%s)" -lt "$deadline" ] || return 1
    sleep 0.5 2>/dev/null || sleep 1
  done
}

# cycle COMPONENT TEST restarts it, and waits for a new process that passes the test.
cycle() {
  restart "$1" && within "$timeout" is_back "$1" "$2" && rm -f "$pending/$1.restart"
}
is_back() {
  replaced "$1" || { nudge "$1"; return 1; }
  "$2" "$1"
}

# bring_up COMPONENT TEST restarts it if it must, or if it does not take its new files by itself.
bring_up() {
  if [ ! -e "$pending/$1.restart" ] && within "$patience" "$2" "$1"; then return 0; fi
  cycle "$1" "$2"
}

# revive_kubelet starts one that is down, as after a reboot with expired files, since no static
# pod starts without it.
revive_kubelet() {
  select_component kubelet
  [ -z "$hooks" ] && [ "$runner" != none ] || return 0
  for component in $components; do
    [ -e "$pending/$component.check" ] || continue
    select_component "$component"
    [ "$runner" = kubelet ] || continue
    within 2 healthy kubelet || cycle kubelet well
    return
  done
}

log_of() {
  select_component "$1"
  if [ -n "$pod" ]; then set -- "$1" "$root/var/log/pods/${pod}_"*/*/*.log; else set -- "$1" "$root/var/log/pods/kube-system_$1-"*"/$1"/*.log; fi
  unit=$1
  shift
  # shellcheck disable=SC2012 # the kubelet makes these names
  log=$(ls -t "$@" 2>/dev/null | sed -n 1p)
  if [ -n "$log" ]; then
    tail -n 20 "$log" | cut -d ' ' -f 4- | cut -c -400
  else
    # Only the kubelet can say why a static pod never started.
    if [ "$runner" = kubelet ]; then unit=kubelet; fi
    journalctl --unit "$unit" --lines 20 --output cat --no-pager 2>&1 | cut -c -400
  fi
}
