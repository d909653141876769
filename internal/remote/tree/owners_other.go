//go:build !unix

package tree

import "io/fs"

func ownerOf(fs.FileInfo) (uid, gid string) { return "", "" }
