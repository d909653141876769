package fakecluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A renewal runs these some ten times for each file, which as processes would be most of a test's
// time. Package node tests its library with the real ones.

// fileCommand does the plainest use of each program. Any other, and any failure, is left to the real one.
func fileCommand(program string, args []string) (out output, known bool) {
	command := program
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		command, args = command+" "+args[0], args[1:]
	}
	err := errors.ErrUnsupported
	switch {
	case !slices.Contains([]string{"chmod", "cp", "ln", "mv", "readlink", "rm"}, program):
		return output{}, false
	case len(args) == 0 || !filepath.IsAbs(args[len(args)-1]):
	case command == "readlink" && len(args) == 1:
		out.stdout, err = os.Readlink(args[0])
		out.stdout += "\n"
	case command == "rm -f" || command == "rm -rf":
		err = remove(args, command == "rm -rf")
	case len(args) != 2:
	case command == "ln -s":
		err = os.Symlink(args[0], args[1])
	case command == "chmod":
		if mode, notOctal := strconv.ParseUint(args[0], 8, 9); notOctal == nil {
			err = os.Chmod(args[1], fs.FileMode(mode))
		}
	case !filepath.IsAbs(args[0]):
	case command == "mv -f":
		err = os.Rename(args[0], inside(args[1], args[0]))
	case command == "cp -p":
		err = copyFile(args[0], inside(args[1], args[0]))
	}
	if err != nil {
		return output{status: 1}, true
	}
	return out, true
}

// inside is where mv and cp put a file, which for a directory is in it.
func inside(target, source string) string {
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		return filepath.Join(target, filepath.Base(source))
	}
	return target
}

func remove(paths []string, trees bool) error {
	for _, path := range paths {
		info, err := os.Lstat(path)
		switch {
		case !filepath.IsAbs(path), err == nil && info.IsDir() && !trees:
			return errors.ErrUnsupported
		case err == nil:
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func copyFile(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, content, 0o600), os.Chmod(to, info.Mode()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
