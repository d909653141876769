// Package kube talks to a cluster's API, and keeps the cluster's own objects in step with its PKI.
//
// Start with a Client. It opens no connection itself: each Server has a function that sends one
// request. Get, List, Put, Patch and Delete work on any object; the other methods each look after
// one object that kubeadm or Kubernetes made. What to change, and when, is the caller's business.
//
// Objects are structs with only the fields that are read. k8s.io/api would add its start-up time
// to every plan, and keep a large cluster's pods whole in memory.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

// The statuses of HTTP that mean something here.
const (
	StatusNotFound        = 404
	StatusConflict        = 409
	StatusGone            = 410
	StatusTooManyRequests = 429
	StatusServerError     = 500
)

// Request is one call of the API. Path includes the query. An empty header is not sent.
type Request struct{ Method, Path, Body, ContentType, Accept string }

// Response is the API's answer, whatever its status.
type Response struct {
	Status int
	Body   string
	// At is the server's clock, which also stamps the cluster's objects.
	At time.Time
}

// OK reports a status of success.
func (r Response) OK() bool { return r.Status/100 == 2 }

// Message is the status, and the API's reason for a refusal. The rest of a body might hold a secret.
func (r Response) Message() string {
	var status struct {
		Message string `json:"message"`
		Details struct {
			Causes []struct {
				Message string `json:"message"`
			} `json:"causes"`
		} `json:"details"`
	}
	_ = json.Unmarshal([]byte(r.Body), &status) // a proxy's page has no reason in it
	for _, cause := range status.Details.Causes {
		if !strings.Contains(status.Message, cause.Message) {
			status.Message += " " + cause.Message
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("status %d: %.1000s", r.Status, input.Redact(strings.TrimSpace(status.Message))), ": ")
}

// ErrTooLarge is what Server.Send wraps if an answer is past its limit. A list then asks for smaller pages.
var ErrTooLarge = errors.New("the API's answer is too large")

// Server is one API server.
type Server struct {
	// Name begins its errors, as in "node cp-1 (10.0.0.1)".
	Name string
	// Send returns an error only if there is no whole answer.
	Send func(context.Context, Request) (Response, error)
}

// Client sends each request to whichever server answers. It is safe for concurrent use, if its functions are.
type Client struct {
	// Servers is asked for each request, since control planes join during a rollout.
	Servers func() []Server
	Clock   poll.Clock
	// Patience is how long all servers may be away, as while etcd elects a leader. With none, each
	// is tried once. Timeout is the limit of each wait for the cluster.
	Patience, Timeout time.Duration
	// Progress and Warn may be nil.
	Progress, Warn func(string)

	// lastGood is the index of the server that last answered, and is tried first.
	lastGood atomic.Int64
}

// Progressf reports a step.
func (c *Client) Progressf(format string, args ...any) {
	if c.Progress != nil {
		c.Progress(fmt.Sprintf(format, args...))
	}
}

// Warnf reports what the user should know, and does not stop the rollout.
func (c *Client) Warnf(format string, args ...any) {
	if c.Warn != nil {
		c.Warn(fmt.Sprintf(format, args...))
	}
}

// RefusedError is an answer that trying again would not change.
type RefusedError struct {
	Method, Path string
	Status       int
	// Message is Response.Message.
	Message string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the API refused %s %s from a control plane's admin.conf, with %s", e.Method, e.Path, e.Message)
}

// Do fails on any status but a success or one of those expected. The request may be sent more than
// once, so it must be safe to repeat.
func (c *Client) Do(ctx context.Context, request Request, expected ...int) (answer Response, err error) {
	err = c.Clock.Until(ctx, c.Patience, func() error {
		answer, err = c.tryEach(ctx, request, expected)
		return err
	})
	if err == nil && !answer.OK() && !slices.Contains(expected, answer.Status) {
		path, _, _ := strings.Cut(request.Path, "?")
		err = &RefusedError{Method: request.Method, Path: path, Status: answer.Status, Message: answer.Message()}
	}
	return answer, err
}

// tryEach returns the first answer that is about the request, and not about the server's own state.
func (c *Client) tryEach(ctx context.Context, request Request, expected []int) (Response, error) {
	servers, first := c.Servers(), int(c.lastGood.Load())
	if len(servers) == 0 {
		return Response{}, poll.NotYet("no API server answers, since no control plane could be reached; bring one back")
	}
	var errs []error
	for i := range servers {
		at := (first + i) % len(servers)
		answer, err := servers[at].Send(ctx, request)
		busy := answer.Status == StatusTooManyRequests || answer.Status >= StatusServerError
		switch {
		case err == nil && (!busy || slices.Contains(expected, answer.Status)):
			c.lastGood.Store(int64(at))
			return answer, nil
		case ctx.Err() != nil:
			return Response{}, ctx.Err()
		case errors.Is(err, ErrTooLarge):
			return Response{}, err
		case err == nil:
			err = errors.New(answer.Message())
		}
		errs = append(errs, fmt.Errorf("%s: %w", servers[at].Name, err))
	}
	return Response{}, poll.NotYet("no API server answers; bring one back:\n%w", errors.Join(errs...))
}

const systemNamespacePath = "/api/v1/namespaces/kube-system"

// Answers reports whether a server can read from etcd right now.
func (c *Client) Answers(ctx context.Context) bool {
	answer, err := c.tryEach(ctx, Request{Method: "GET", Path: systemNamespacePath}, nil)
	return err == nil && answer.OK()
}

// Now is the time on the clock that stamps the cluster's objects.
func (c *Client) Now(ctx context.Context) (time.Time, error) {
	answer, err := c.Do(ctx, Request{Method: "GET", Path: systemNamespacePath})
	return answer.At, err
}
