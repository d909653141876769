package bench

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// usage is what one command took. The provider's share is read from /proc, and so is zero
// outside Linux.
type usage struct {
	wall, providerCPU time.Duration
	providerPeakKiB   int64
}

const (
	sampleInterval = 25 * time.Millisecond
	// clockTick is the unit of /proc/PID/stat, which Linux fixes at 100 a second.
	clockTick = 10 * time.Millisecond
)

// watch runs a command, and samples the providers that it starts.
func watch(ctx context.Context, w *tfrun.Workspace, limit time.Duration, args ...string) (usage, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stderr bytes.Buffer
	command := w.Command(ctx, args...)
	// The provider tunes its garbage collector only if neither variable is set.
	command.Env, command.Stderr = append(command.Env, "GOGC=", "GOMEMLIMIT="), &stderr
	start := time.Now()
	if err := command.Start(); err != nil {
		return usage{}, err
	}
	done := make(chan error, 1)
	go func() { done <- command.Wait() }()
	var used usage
	ticks, providers := map[string]int64{}, map[string]*os.Process{}
	defer func() {
		for _, provider := range providers {
			_ = provider.Release()
		}
	}()
	for {
		select {
		case <-time.After(sampleInterval):
			for _, pid := range children(command.Process.Pid) {
				// Fields 14 and 15 are the user and the system time; a provider's name has no spaces.
				stat := strings.Fields(read("/proc/" + pid + "/stat"))
				if len(stat) < 15 || !strings.Contains(stat[1], "terraform-") {
					continue
				}
				if providers[pid] == nil {
					providers[pid], _ = os.FindProcess(int(number(pid))) // a handle, which outlives the PID's reuse; never nil on Linux
				}
				ticks[pid] = number(stat[13]) + number(stat[14])
				_, peak, _ := strings.Cut(read("/proc/"+pid+"/status"), "VmHWM:")
				used.providerPeakKiB = max(used.providerPeakKiB, number(peak))
			}
		case err := <-done:
			used.wall = min(time.Since(start), limit)
			for _, count := range ticks {
				used.providerCPU += time.Duration(count) * clockTick
			}
			if ctx.Err() != nil {
				// Terraform may have been killed before it could stop its providers.
				for _, provider := range providers {
					_ = provider.Kill()
				}
				return used, ctx.Err()
			}
			if err != nil {
				err = fmt.Errorf("terraform %s: %w\n%.3000s", args[0], err, &stderr)
			}
			return used, err
		}
	}
}

func children(pid int) []string {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var pids []string
	for _, path := range threads {
		pids = append(pids, strings.Fields(read(path))...)
	}
	return pids
}

// read is empty for a process that has just ended.
func read(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// number is the first word of text.
func number(text string) int64 {
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	value, _ := strconv.ParseInt(word, 10, 64)
	return value
}
