# shellcheck shell=sh
# A certificate and its key are two files, and rename(2) moves one. So each directory
# changes through a link, as the kubelet's volumes do. In DIR/.k8spki:
#
#   new/  the changed files as they should be     now/      as they are at this moment
#   old/  as they were before the first attempt   changed/  an empty mark for each
#
# Each changed file becomes a link to .k8spki/live/NAME, with live pointing at now/. One
# rename points live at new/ (or at old/, to go back), and then the links become plain
# files again. Wherever the script dies, the directory shows all of one set. A file that a set
# lacks is gone in it. Staged names begin with "f", so that * finds dot files too.

decode() { if [ "$1" = base64 ]; then printf %s "$2" | base64 -d; else printf %s "$2"; fi; }

# flush FILE comes before the file's rename. Otherwise a power cut could keep the rename and lose the content.
flush() { sync "$1" 2>/dev/null || :; }

write() { (umask 022; cat >"$1.tmp") && mv -f "$1.tmp" "$1"; }

# each_line LINES COMMAND runs COMMAND PATH LINE for each line of a list of paths.
each_line() {
  lines=$1$newline
  while [ -n "$lines" ]; do
    line=${lines%%"$newline"*} lines=${lines#*"$newline"}
    case $line in
      '') ;;
      *\\*) unescaped=$(printf %b. "$line"); "$2" "${unescaped%.}" "$line" ;;
      *) "$2" "$line" "$line" ;;
    esac
  done
}

# staging_directories lists where this run or an earlier one may have staged a file. Manifests come
# last, since the kubelet acts on one at once.
staging_directories() {
  printf '%s\n' /etc/kubernetes/ "$paths" "$delivered" "$unfinished" "$edited" "$(lines_of "$pending/edited")" |
    sed -n '\|^/etc/kubernetes/manifests/[^/]*$|d; s|/[^/]*$|/|p' | sort -u
  echo /etc/kubernetes/manifests/
}

lines_of() { if [ -e "$1" ]; then cat "$1"; fi; }

# each_directory COMMAND [SET] runs COMMAND DIR [SET] for each of them.
each_directory() {
  visit=$1 visit_set=${2:-}
  each_line "$directories" visit_directory
}
visit_directory() { "$visit" "$root${1%/}" "$visit_set"; }

locate() { file=$root$1 work=$root${1%/*}/.k8spki name=f${1##*/}; }

# save_old keeps the located file for the way back, and leaves it out of the new set.
save_old() {
  if [ ! -e "$work/changed/$name" ]; then
    (umask 022; mkdir -p "${file%/*}/" "$work/new" "$work/old" "$work/changed")
    rm -f "$work/old/$name"
    if [ -e "$file" ]; then cp -p "$file" "$work/old/$name"; fi
  fi
  rm -f "$work/new/$name"
}

# stage_output PATH MODE OWNER COMMAND... makes the command's output the file's next content. It
# keeps its owner if OWNER is empty.
stage_output() {
  locate "$1"
  save_old
  new_mode=$2 new_owner=$3
  shift 3
  # The copy brings the owner along.
  if [ -e "$file" ]; then cp -p "$file" "$work/tmp.new"; chmod 600 "$work/tmp.new"; else rm -f "$work/tmp.new"; fi
  "$@" >"$work/tmp.new"
  if [ -n "$new_owner" ]; then chown "$new_owner" "$work/tmp.new"; fi
  chmod "$new_mode" "$work/tmp.new"
  mv -f "$work/tmp.new" "$work/new/$name"
  : >"$work/changed/$name"
}

# stage PATH MODE ENCODING CONTENT OWNER
stage() { stage_output "$1" "$2" "$5" decode "$3" "$4"; }

# with_fields FILE CA_DATA SERVER prints a kubeconfig with other values, where they are not empty.
with_fields() {
  sed -e "${2:+s|^\( *certificate-authority-data: \).*|\1$2|}" -e "${3:+s|^\( *server: \).*|\1$(printf %s "$3" | sed 's/[|&\]/\\&/g')|}" "$1"
}

# stage_fields PATH MODE CA_DATA SERVER [OWNER] edits a file, whose key never leaves the node.
stage_fields() { stage_output "$1" "$2" "${5:-}" with_fields "$root$1" "$3" "$4"; }

# stage_copy PATH SOURCE gives a secret file the content that another is to have.
stage_copy() {
  locate "$2"
  if [ -e "$work/new/$name" ]; then file=$work/new/$name; fi
  stage_output "$1" 600 '' cat "$file"
}

stage_removal() {
  locate "$1"
  save_old
  : >"$work/changed/$name"
}

# forget_staged DIR drops what an earlier run staged and never switched to. Its old files stay.
forget_staged() {
  for mark in "$1"/.k8spki/changed/*; do
    [ -e "$mark" ] || continue
    name=${mark##*/}
    rm -f "$1/.k8spki/new/$name"
    if [ -e "$1/${name#f}" ]; then cp -p "$1/${name#f}" "$1/.k8spki/new/$name"; fi
  done
}

# stage_undo PATH LINE restores a file that an unfinished run changed, unless this bundle or a finished one has it too.
stage_undo() {
  locate "$1"
  if [ ! -e "$work/changed/$name" ] || listed "$paths$newline$delivered" "$2"; then return 0; fi
  rm -f "$work/new/$name"
  if [ -e "$work/old/$name" ]; then cp -p "$work/old/$name" "$work/new/$name"; fi
}

has_old_files() (
  any_mark() { for mark in "$1"/.k8spki/changed/*; do if [ -e "$mark" ]; then exit 0; fi; done; }
  each_directory any_mark
  exit 1
)

# place DIR NAME TO renames DIR/.k8spki/tmp to TO/NAME. It moves it into the directory, because
# mv would follow a link that it was told to replace.
place() {
  [ -d "$1/.k8spki/next" ] || mkdir "$1/.k8spki/next"
  mv -f "$1/.k8spki/tmp" "$1/.k8spki/next/$2"
  mv -f "$1/.k8spki/next/$2" "$3/"
}

point() {
  rm -rf "$1/.k8spki/next" "$1/.k8spki/tmp"
  ln -s "$2" "$1/.k8spki/tmp"
  place "$1" live "$1/.k8spki"
}

# settle DIR turns links back into plain files.
settle() {
  [ -d "$1/.k8spki/changed" ] || return 0
  rm -rf "$1/.k8spki/next" "$1/.k8spki/tmp"
  for mark in "$1"/.k8spki/changed/*; do
    name=${mark##*/}
    [ -e "$mark" ] && [ -L "$1/${name#f}" ] || continue
    if [ -e "$1/${name#f}" ]; then
      cp -p "$1/${name#f}" "$1/.k8spki/tmp"
      flush "$1/.k8spki/tmp"
      place "$1" "${name#f}" "$1"
    else
      rm -f "$1/${name#f}"
    fi
  done
  # A server may be watching the copy in now/. Removing that copy makes it reload the file.
  rm -rf "$1/.k8spki/now"
}

# switch DIR SET makes DIR show new/ or old/.
switch() {
  [ -d "$1/.k8spki/changed" ] || return 0
  (umask 022; mkdir -p "$1/.k8spki/now")
  point "$1" now
  for mark in "$1"/.k8spki/changed/*; do
    [ -e "$mark" ] || continue
    name=${mark##*/}
    if [ -e "$1/${name#f}" ]; then cp -p "$1/${name#f}" "$1/.k8spki/now/$name"; fi
    ln -s ".k8spki/live/$name" "$1/.k8spki/tmp"
    place "$1" "${name#f}" "$1"
  done
  point "$1" "$2"
  settle "$1"
}

# The rename drops a directory's marks and copies all at once.
clean() {
  if [ -d "$1/.k8spki.done" ]; then rm -rf "$1/.k8spki.done"; fi
  if [ -d "$1/.k8spki" ]; then
    mv "$1/.k8spki" "$1/.k8spki.done"
    rm -rf "$1/.k8spki.done"
  fi
}
