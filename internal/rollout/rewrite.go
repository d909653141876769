package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/encryption"
	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/node"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// rewriteAll returns once etcd itself shows every object under the key that should hold it.
func (r *run) rewriteAll(ctx context.Context, e *encryptionRun) error {
	for _, name := range sortedKeys(e.resources) {
		// Each pass finds only what the last one left, so one that finds nothing is the proof.
		for before := math.MaxInt; before > 0; {
			pass := rewritePass{run: r, host: e.targets[0], resource: e.resources[name], key: e.Writer(name)}
			if err := pass.sweep(ctx); err != nil {
				return pass.host.blame(fmt.Errorf("writing all %s again: %w", name, err))
			}
			if pass.stale >= before {
				return fmt.Errorf("%d %s are not yet under %s, such as %s. All can still be read, and no key was removed; remove the cause, which may be an admission webhook. The API says: %s",
					pass.stale, name, pass.key, pass.example, cmp.Or(pass.refusal, "nothing, so another API server may be writing with another key"))
			}
			if before = pass.stale; before > 0 {
				r.progress("", "writing %d %s again", before, name)
			}
		}
	}
	return nil
}

// rewritePass goes through one resource in etcd, page by page, and has the objects that are under another key written again.
type rewritePass struct {
	*run
	host     *machine
	resource kube.Resource
	key      encryption.Key

	stale            int
	example, refusal string
}

func (p *rewritePass) sweep(ctx context.Context) error {
	prefix := p.host.state.EtcdPrefix() + p.resource.Folder
	for after := ""; ; {
		page, err := p.readPage(ctx, prefix, after)
		if err != nil {
			return err
		}
		var paths []string
		for _, object := range page {
			if after = object.Key; !p.key.Holds(object.Head) {
				paths, p.example = append(paths, p.resource.Path(strings.TrimPrefix(object.Key, prefix))), cmp.Or(p.example, strings.TrimPrefix(object.Key, prefix))
			}
		}
		if p.stale += len(paths); paths != nil {
			result, err := p.exec(ctx, p.host, p.Timeout, p.host.state.RewriteScript(paths))
			if err := failure("the requests", result, err); err != nil {
				return err
			}
			statuses, answer, err := node.ParseRewrite(result.Stdout, len(paths))
			if err != nil {
				return err
			}
			if at := slices.IndexFunc(statuses, func(status int) bool { return status/100 != 2 && status != kube.StatusNotFound }); at >= 0 && p.refusal == "" {
				p.refusal = kube.Response{Status: statuses[at], Body: answer}.Message()
			}
		}
		if len(page) < node.StoredPage {
			return nil
		}
	}
}

// readPage asks each of the API server's etcd members in turn.
func (p *rewritePass) readPage(ctx context.Context, prefix, after string) (page []node.StoredObject, err error) {
	err = p.clock.Until(ctx, p.atMost(time.Minute), func() error {
		last := errors.New("its API server names no etcd")
		for url := range input.SplitList(p.host.apiServer().Flag("etcd-servers")) {
			var answer string
			if answer, last = p.ask(ctx, p.host, "reading etcd", p.host.state.StoredScript(url, prefix, after)); last == nil {
				if page, last = node.ParseStored(answer); last == nil {
					return nil
				}
			}
		}
		return cmp.Or(ctx.Err(), poll.NotYet("%w", last))
	})
	return page, err
}
