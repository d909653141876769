//go:build unix

package tree

import (
	"fmt"
	"io/fs"
	"syscall"
)

func ownerOf(info fs.FileInfo) (uid, gid string) {
	if stat, known := info.Sys().(*syscall.Stat_t); known {
		return fmt.Sprint(stat.Uid), fmt.Sprint(stat.Gid)
	}
	return "", ""
}
