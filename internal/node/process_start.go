package node

import (
	"strconv"
	"strings"
	"time"
)

// startOf reads the line btime of /proc/stat, followed by a process's own stat. It is zero if either is missing.
func startOf(text string) time.Time {
	const (
		// startTime is field 22 of proc_pid_stat(5), counted from the one after the program's name.
		startTime = 19
		// tick is USER_HZ's, which is the same wherever Kubernetes runs.
		tick = time.Second / 100
	)
	bootLine, stat, _ := strings.Cut(text, "\n")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	boot, err := strconv.ParseInt(strings.TrimPrefix(bootLine, "btime "), 10, 64)
	if err != nil || len(fields) <= startTime {
		return time.Time{}
	}
	ticks, err := strconv.ParseInt(fields[startTime], 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(boot, 0).Add(time.Duration(ticks) * tick).UTC()
}
