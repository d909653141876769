# shellcheck shell=sh disable=SC2317,SC2329
# Describes the node, and changes nothing. No key leaves it.
#
# The answer is a list of records, each of a kind, a subject and a value, and each of those ends in
# a zero byte. It is printed in base64, with a last line that holds its SHA-256.
. ./base.sh
. ./given/questions.sh
. ./fetch.sh

# record KIND SUBJECT COMMAND... has the command's output as its value.
record() {
  printf '%s\0%s\0' "$1" "$2"
  shift 2
  "$@" || :
  printf '\0'
}

public_pem() { sed -nE '/-----BEGIN (CERTIFICATE|(RSA )?PUBLIC KEY)-----/,/-----END /{/PRIVATE/q;p;}' "$1"; }
public_kubeconfig() { grep -oE "$public_fields" "$1"; }
public_text() { head -c 1048577 "$1" | tr -d '\0'; }

# describe_files FORM PATH... runs stat and sha256sum once for all, which prints a line for each.
describe_files() {
  form=$1
  shift
  for path; do
    shift
    [ -f "$path" ] || continue
    set -- "$@" "$path"
    if [ "$form" = digest ]; then record file "${path#"$root"}" :; else record file "${path#"$root"}" "public_$form" "$path"; fi
    if [ -L "$path" ]; then record link "${path#"$root"}" :; fi
  done
  [ $# != 0 ] || return 0
  record details '' stat -L -c '%a %U:%G %Y %d:%i %h' "$@"
  record digests '' digests "$@"
}
digests() { sha256sum "$@" | sed 's/^\\//; s/ .*//'; }

describe_process() {
  read -r program 2>/dev/null <"$1/comm" && on_host "$1" || return 0
  record process "$program" words_of "$1/cmdline"
  record started "$program" grep -hs -e '^btime ' -e '^[0-9]* (' "$root/proc/stat" "$1/stat"
  case $program in
    etcd) record environment "$program" etcd_variables "$1/environ" ;;
    kubelet) describe_kubelet_files "$1" ;;
  esac
}
words_of() { tr '\0' '\n' 2>/dev/null <"$1"; }
etcd_variables() { words_of "$1" | grep '^ETCD_'; }

# argument PROCESS NAME prints a flag's last value.
argument() { words_of "$1/cmdline" | sed -n "/^--$2\$/{n;p;};s/^--$2=//p" | sed -n '$p'; }

describe_kubelet_files() {
  named=$(argument "$1" config)
  [ -z "$named" ] || describe_files text "$root$named"
  named=$(argument "$1" config-dir)
  [ -z "$named" ] || describe_files text "$root$named"/*.conf
}

describe_machine() {
  for link in "$state"/pending/aside/*; do
    if [ -L "$link" ]; then record aside "${link##*/}" :; fi
  done
  record time '' date +%s
  record addresses '' ip -o address 2>/dev/null
  for user in $users; do
    if grep -qs "^$user:" "$root/etc/passwd"; then record user "$user" :; fi
  done
  if [ -d "$root/var/lib/etcd/member" ]; then record etcd-data '' :; fi
  set -- -e kubeadm
  for component in $components; do
    set -- "$@" -e "$(printf %.15s "$component")"
    [ ! -f "$config/manifests/$component.yaml" ] || continue
    if systemctl is-active --quiet "$component" 2>/dev/null; then
      record unit "$component" printf active
    elif systemctl is-enabled --quiet "$component" 2>/dev/null; then
      record unit "$component" printf enabled
    fi
  done
  grep -lsx "$@" "$root"/proc/[0-9]*/comm | while IFS= read -r process; do describe_process "${process%/comm}"; done
}

describe_key() {
  path=$1
  [ -f "$root$path" ] || return 0
  shift
  private=$(blocks 'PRIVATE KEY' <"$root$path")
  [ -n "$private" ] || private=$(field client-key-data <"$root$path" | base64 -d 2>/dev/null | blocks 'PRIVATE KEY')
  for key_tail; do
    if holds "$private" "$key_tail"; then record fits "$path" printf %s "$key_tail"; fi
  done
}

describe_private_key() {
  if ! command -v openssl >/dev/null; then
    record no-openssl '' :
  elif [ -f "$root$1" ]; then
    record half "$1" openssl pkey -pubout -passin pass: -in "$root$1" </dev/null 2>/dev/null
  fi
}

answer_question() {
  question=$1
  shift
  probe "$@" && outcome=0 || outcome=$?
  record check "$question" printf %s "$outcome"
}

if lacking=$(first_missing base64 cmp curl cut date grep head od readlink sed sha256sum sort stat tr); then
  say "this node lacks $lacking; install it"
  exit 2
fi
answer=$({
  each_source describe_files
  [ -z "$components" ] || describe_machine
  each_key describe_key
  each_private_key describe_private_key
  each_question answer_question
  record end '' :
} | base64)
printf '%s\n' "$answer"
printf %s "$answer" | sha256sum | cut -c -64
