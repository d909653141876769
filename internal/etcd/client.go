package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// answerLimit ends a request that etcd will never answer. Raft drops, without a word, a change of
// members that follows another too closely (etcd-io/etcd#15595).
const answerLimit = 20 * time.Second

// Client asks one member. Each change is safe to repeat.
type Client struct {
	// Post sends JSON to a path of the member's client URL, and returns the answer whatever its status.
	Post  func(ctx context.Context, path, body string) (string, error)
	Clock poll.Clock
	// Patience is how long a change is tried for: etcd refuses them for a few seconds after any
	// member has reconnected, and promotes a learner only once it has caught up.
	Patience time.Duration
}

type request struct {
	ID        string   `json:"ID,omitempty"`
	PeerURLs  []string `json:"peerURLs,omitempty"`
	IsLearner bool     `json:"isLearner,omitempty"`
}

// Members asks once.
func (c Client) Members(ctx context.Context) (Members, error) {
	members, err := c.ask(ctx, "list", request{})
	if err != nil {
		return nil, fmt.Errorf("etcd did not list its members: %w", err)
	}
	return members, nil
}

// AddLearner adds a member without a vote, so that one which does not start costs no quorum.
func (c Client) AddLearner(ctx context.Context, peerURL string) error {
	return c.change(ctx, "add", request{PeerURLs: []string{peerURL}, IsLearner: true}, "Peer URLs already exists",
		"etcd did not add the member; it needs all others up")
}

// Promote gives a learner its vote.
func (c Client) Promote(ctx context.Context, member Member) error {
	// For a learner that has not caught up, etcd's error begins with the same words and goes on.
	return c.change(ctx, "promote", request{ID: member.ID}, "can only promote a learner member",
		"etcd did not promote the member; look at its log in /var/log/pods")
}

// Remove takes out the member of a machine that is gone. It refuses one that is still healthy at one of its client URLs.
func (c Client) Remove(ctx context.Context, member Member, healthy func(clientURL string) bool) error {
	for _, address := range member.ClientURLs {
		if healthy(address) {
			return fmt.Errorf("that member is healthy, at %s, so the address leads to another machine; correct it, or shut the old machine down", address)
		}
	}
	return c.change(ctx, "remove", request{ID: member.ID}, "member not found", "etcd did not remove the member")
}

// change succeeds if etcd does as verb says, or its refusal ends with the words which show that this is done already.
func (c Client) change(ctx context.Context, verb string, body request, done, failure string) error {
	return c.Clock.Until(ctx, c.Patience, func() error {
		_, err := c.ask(ctx, verb, body)
		if err == nil || strings.HasSuffix(err.Error(), done) {
			return nil
		}
		return cmp.Or(ctx.Err(), poll.NotYet("%s: %w", failure, err))
	})
}

func (c Client) ask(ctx context.Context, verb string, body request) (Members, error) {
	text, _ := json.Marshal(body) // it holds only strings
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	said, err := c.Post(ctx, "/v3/cluster/member/"+verb, string(text))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Members Members `json:"members"`
		Message string  `json:"message"`
		// Error is where etcd 3.4 has its message.
		Error string `json:"error"`
	}
	if json.Unmarshal([]byte(said), &answer) != nil {
		return nil, fmt.Errorf("its answer is not the JSON that was expected: %.200q", said)
	}
	if len(answer.Members) == 0 {
		return nil, errors.New(cmp.Or(answer.Message, answer.Error, "no answer"))
	}
	return answer.Members, nil
}
