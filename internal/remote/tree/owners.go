package tree

import (
	"bufio"
	"cmp"
	"io"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/node"
)

func (t *Tree) readAccounts() {
	t.users, t.groups = t.namesIn("etc/passwd"), t.namesIn("etc/group")
	t.users["0"], t.groups["0"] = "root", "root"
	// Whoever copies or unpacks a tree comes to own all of it.
	if info, err := t.Stat("."); err == nil {
		user, group := ownerOf(info)
		t.users[user], t.groups[group] = "root", "root"
	}
}

func (t *Tree) namesIn(database string) map[string]string {
	names := map[string]string{}
	file, err := t.Open(database)
	if err != nil {
		return names
	}
	defer func() { _ = file.Close() }()
	for lines := bufio.NewScanner(io.LimitReader(file, node.MaxFile)); lines.Scan(); {
		if fields := strings.Split(lines.Text(), ":"); len(fields) > 2 {
			names[fields[2]] = fields[0]
		}
	}
	return names
}

// Owner implements node.Tree, by the tree's own accounts. One that they lack goes by its number.
func (t *Tree) Owner(name string) string {
	info, err := t.Stat(name)
	if err != nil {
		return ""
	}
	uid, gid := ownerOf(info)
	if uid == "" {
		return ""
	}
	return cmp.Or(t.users[uid], uid) + ":" + cmp.Or(t.groups[gid], gid)
}
