//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/audit"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/foreign"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
)

// slowSSH takes a second over each connection, and then repeats what a node of that kind has answered to such a script.
const slowSSH = `#!/bin/sh
for word; do host=$last last=$word; done
script=$(cat)
nonce=${script#*k8spki_nonce=}
nonce=${nonce%%[!A-Z0-9]*}
case $script in *'rollout: survey'*) round=0 ;; *) round=1 ;; esac
sleep 1
echo "$nonce:out"
cat "${0%/*}/${host%%-*}.$round"
echo "$nonce:exit:0."
`

// BenchmarkCheck runs the real program on five control planes and 495 workers.
func BenchmarkCheck(b *testing.B) {
	const mostTime, mostMiB = 30 * time.Second, 100
	c, dir := foreign.Kubeadm(b, 1, ""), binDir(b)
	program := fixture.Must(install.Build{Source: checkout.Path(), Version: "0.0.1", Platform: install.Platform}.CommandInto(b.Context(), dir))
	fixture.OK(b, os.WriteFile(dir+"/ssh", []byte(slowSSH), 0o700))
	args := []string{"check"}
	for kind, number := range map[string]int{"cp": 5, "w": 495} {
		round := 0
		fixture.Must(audit.Observe(b.Context(), func(ctx context.Context, script string) (string, error) {
			answer, err := c.Shell(kind+"-1")(ctx, script)
			fixture.OK(b, os.WriteFile(fmt.Sprint(dir, "/", kind, ".", round), []byte(answer), 0o600))
			round++
			return answer, err
		}))
		for i := range number {
			args = append(args, fmt.Sprint(kind, "-", i))
		}
	}
	for b.Loop() {
		command, start := exec.CommandContext(b.Context(), program, args...), time.Now()
		command.Env = append(os.Environ(), "GOGC=")
		table, err := command.Output()
		took, usage := time.Since(start), command.ProcessState.SysUsage().(*syscall.Rusage) //nolint:forcetypeassert // this is Linux
		fixture.OK(b, err)
		fixture.Says(b, string(table[strings.LastIndex(string(table), "\n\n"):]), "on 500 hosts: no faults.")
		b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
		if took > mostTime || usage.Maxrss > mostMiB<<10 {
			b.Errorf("it took %s and %d MiB, want at most %s and %d MiB", took, usage.Maxrss>>10, mostTime, mostMiB)
		}
	}
}
