package kube_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/kube"
	"github.com/k8spki/terraform-provider-k8spki/internal/poll"
)

type answerer func(kube.Request) (kube.Response, error)

// clientOf has the servers cp-1, cp-2 and so on, and a clock that does not wait. It notes which it asks.
func clientOf(asked *[]string, answerers ...answerer) *kube.Client {
	var servers []kube.Server
	for i, answer := range answerers {
		name := fmt.Sprint("cp-", i+1)
		servers = append(servers, kube.Server{Name: name, Send: func(_ context.Context, request kube.Request) (kube.Response, error) {
			*asked = append(*asked, name)
			return answer(request)
		}})
	}
	return &kube.Client{
		Servers: func() []kube.Server { return servers },
		Clock:   poll.Clock{Now: func() time.Time { return fixture.Now }, Pause: func(context.Context, time.Duration) error { return nil }},
	}
}

func always(status int, body string) answerer {
	return func(kube.Request) (kube.Response, error) { return kube.Response{Status: status, Body: body}, nil }
}

func failing(err error) answerer {
	return func(kube.Request) (kube.Response, error) { return kube.Response{}, err }
}

var down = failing(errors.New("connection refused"))

func TestARequestGoesToAnotherServerAndStaysThere(t *testing.T) {
	for name, first := range map[string]answerer{"429": always(429, ""), "500": always(500, ""), "503": always(503, ""), "504": always(504, "<html>"), "down": down} {
		var asked []string
		c := clientOf(&asked, first, always(200, "{}"))
		fixture.OK(t, c.DeleteNode(t.Context(), "w-1"))
		fixture.OK(t, c.DeleteNode(t.Context(), "w-1"))
		fixture.Equal(t, name+": the servers asked", asked, []string{"cp-1", "cp-2", "cp-2"})
	}
}

func TestAllServersMayBeAwayForAsLongAsThePatience(t *testing.T) {
	for patience, requests := range map[time.Duration]int{0: 2, 3 * time.Second: 8} {
		var asked []string
		c := clientOf(&asked, down, always(503, `{"message":"etcd has no leader"}`))
		c.Patience = patience
		fixture.Refused(t, c.DeleteNode(t.Context(), "w-1"), "no API server answers", "cp-1: connection refused", "cp-2: status 503: etcd has no leader")
		fixture.Equal(t, "the requests", len(asked), requests)
		fixture.Equal(t, "whether the API answers", c.Answers(t.Context()), false)
	}
	fixture.Refused(t, clientOf(nil).DeleteNode(t.Context(), "w-1"), "no control plane could be reached")
}

func TestARefusalIsNotRepeatedAndShowsNoSecret(t *testing.T) {
	var asked []string
	c := clientOf(&asked, always(403, `{"message":"the webhook dislikes abcdef.0123456789abcdef","data":"hunter2"}`), always(200, "{}"))
	c.Patience = time.Minute
	err := c.DeleteNode(t.Context(), "w-1")
	fixture.Refused(t, err, "the API refused DELETE /api/v1/nodes/w-1", "status 403: the webhook dislikes (secret)")
	fixture.Omits(t, err.Error(), "hunter2")
	fixture.Equal(t, "the servers asked", asked, []string{"cp-1"})
}

func TestAGarbledAnswerIsNoEmptyList(t *testing.T) {
	for _, body := range []string{"", "null", "Welcome!\n{}", `{"items":[{"metadata":`} {
		_, err := clientOf(new([]string), always(200, body)).Nodes(t.Context())
		fixture.Refused(t, err, "is not the JSON that was expected")
	}
}

// pages serves 600 Nodes, unless fault has another answer.
func pages(fault func(from, limit int) answerer) answerer {
	return func(request kube.Request) (kube.Response, error) {
		query := fixture.Must(url.Parse(request.Path)).Query()
		from, _ := strconv.Atoi(query.Get("continue"))
		limit := fixture.Must(strconv.Atoi(query.Get("limit")))
		if other := fault(from, limit); other != nil {
			return other(request)
		}
		var items []string
		for i := from; i < min(600, from+limit); i++ {
			items = append(items, fmt.Sprintf(`{"metadata":{"name":"w-%d"}}`, i))
		}
		next := ""
		if from+limit < 600 {
			next = strconv.Itoa(from + limit)
		}
		return kube.Response{Status: 200, Body: fmt.Sprintf(`{"metadata":{"continue":%q},"items":[%s]}`, next, strings.Join(items, ","))}, nil
	}
}

func TestAListReturnsEachObjectOnce(t *testing.T) {
	expiries := func(count int) func(int, int) answerer {
		return func(from, _ int) answerer {
			if from < 500 || count == 0 {
				return nil
			}
			count--
			return always(410, "")
		}
	}
	for name, fault := range map[string]func(from, limit int) answerer{
		"no fault": expiries(0), "the page token expires": expiries(2),
		"a page is too large": func(from, limit int) answerer {
			if from > 0 && limit > 20 {
				return failing(fmt.Errorf("32 MiB: %w", kube.ErrTooLarge))
			}
			return nil
		},
	} {
		nodes, err := clientOf(new([]string), pages(fault)).Nodes(t.Context())
		fixture.OK(t, err)
		fixture.Equal(t, name+": the Nodes", len(nodes), 600)
		for i, node := range nodes {
			fixture.Equal(t, name+": a Node", node.Name, fmt.Sprint("w-", i))
		}
	}
	_, err := clientOf(new([]string), pages(expiries(-1))).Nodes(t.Context())
	fixture.Refused(t, err, "the list /api/v1/nodes expired 4 times")
}
