package keystore_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/controlplane"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

// contract is what every kind of store must do.
type contract struct {
	newStore func(*testing.T) storetest.Store
	// says is the store's own reason for each fault, and what of the remedy is its own.
	says map[storetest.Fault][]string
	// movesAlias is set where a rotation puts the old key out of the URI's reach.
	movesAlias bool
}

func (c contract) run(t *testing.T) {
	// Most of the time goes in pauses before retries, so these run at once, whatever -parallel says.
	var subtests sync.WaitGroup
	defer subtests.Wait()
	parallel := func(name string, test func(t *testing.T, store storetest.Store, name string)) {
		subtests.Go(func() {
			t.Run(name, func(t *testing.T) { test(t, c.newStore(t), "k"+strings.ToLower(rand.Text())) })
		})
	}
	for _, algorithm := range algorithms() {
		parallel(string(algorithm), func(t *testing.T, store storetest.Store, name string) {
			key := mustOpen(t, store.Settings(), store.NewKey(name, algorithm), nil)
			fixture.Equal(t, "the algorithm", pki.AlgorithmOf(key.Authority.Public()), algorithm)
			for _, spec := range leaves() {
				issue(t, caOf(t, key), order(spec))
			}
		})
	}
	parallel("rotation", c.rotation)
	parallel("another key", otherKey)
	parallel("one look-up", oneLookup)
	parallel("cancelled", cancelled)
	parallel("stalled", stalled)
	for fault, remedy := range map[storetest.Fault]string{
		storetest.Down: "cannot be reached", storetest.Failing: "check the store's health", storetest.Throttling: "lower -parallelism",
		storetest.Denying: "", storetest.Expired: "", storetest.Corrupting: "",
	} {
		parallel(string(fault), func(t *testing.T, store storetest.Store, name string) {
			uri := store.NewKey(name, pki.ECDSAP256)
			ca := caOf(t, mustOpen(t, store.Settings(), uri, nil))
			store.BreakFrom(2, fault)
			issue(t, ca, order(admin()))

			_, failed := ca.Issue(order(admin()))
			failures := []error{failed}
			// Opening a Vault issuer returns no signature that could be damaged.
			if fault != storetest.Corrupting || !fixture.Must(keystore.ParseURI(uri)).IsIssuer() {
				_, failed = open(t, store.Settings(), uri, nil)
				failures = append(failures, failed)
			}
			for _, err := range failures {
				fixture.Refused(t, err, append([]string{uri, remedy}, c.says[fault]...)...)
				fixture.Omits(t, err.Error(), store.Secret())
			}
			store.Break(storetest.Healthy)
			issue(t, ca, order(admin()))
		})
	}
}

func (c contract) rotation(t *testing.T, store storetest.Store, name string) {
	uri := store.NewKey(name, pki.ECDSAP256)
	first := caOf(t, mustOpen(t, store.Settings(), uri, nil))
	store.Rotate(name)
	second := mustOpen(t, store.Settings(), uri, nil).Authority.Public()
	if pki.SameKey(second, first.Authority.Public()) {
		t.Fatal("got the first version after a rotation, want the newest")
	}
	if !fixture.Must(keystore.ParseURI(uri)).IsIssuer() {
		issue(t, first, order(admin()))
	}
	store.Rotate(name)
	store.Rotate(name)

	pinned, err := open(t, store.Settings(), uri, first.Authority.Public())
	if c.movesAlias {
		wrapsOtherKey(t, err, uri)
		return
	}
	fixture.OK(t, err)
	issue(t, pki.Issuer{Certs: first.Certs, Authority: pinned.Authority}, order(admin()))
	samePublic(t, mustOpen(t, store.Settings(), uri, second).Authority.Public(), second)
}

func wrapsOtherKey(t *testing.T, err error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, keystore.ErrOtherKey) {
		t.Fatalf("got error %v, want one that wraps ErrOtherKey", err)
	}
	fixture.Says(t, err.Error(), phrases...)
}

func otherKey(t *testing.T, store storetest.Store, name string) {
	uri := store.NewKey(name, pki.ECDSAP256)
	_, err := open(t, store.Settings(), uri, fixture.Key().Public())
	wrapsOtherKey(t, err, uri, "rotation")
	fixture.Equal(t, "signatures by the wrong key", store.Signatures(), 0)
}

func oneLookup(t *testing.T, store storetest.Store, name string) {
	text := store.NewKey(name, pki.ECDSAP256)
	uri := fixture.Must(keystore.ParseURI(text))
	for _, fault := range []storetest.Fault{storetest.Healthy, storetest.Denying} {
		store.Break(fault)
		before := store.Requests()
		alone, wantErr := open(t, store.Settings(), text, nil)
		want := store.Requests() - before

		stores := keystore.New(store.Settings())
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if _, err := stores.Open(t.Context(), uri, nil); (err == nil) != (wantErr == nil) {
					t.Errorf("got error %v, want %v", err, wantErr)
				}
			})
		}
		callers.Wait()
		if fault == storetest.Healthy {
			fixture.Must(stores.Open(t.Context(), uri, alone.Authority.Public()))
		}
		fixture.Equal(t, "the requests of ten callers", store.Requests()-before-want, want)
	}
}

func cancelled(t *testing.T, store storetest.Store, name string) {
	stores, uri := keystore.New(store.Settings()), fixture.Must(keystore.ParseURI(store.NewKey(name, pki.ECDSAP256)))
	first, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := stores.Open(first, uri, nil)
	fixture.Refused(t, err, "interrupted")

	second, cancel := context.WithCancel(t.Context())
	ca := caOf(t, fixture.Must(stores.Open(second, uri, nil)))
	store.Break(storetest.Slow)
	before := store.Signatures()
	go func() {
		defer cancel()
		_ = controlplane.Poll(second, time.Minute, func() error {
			if store.Signatures() == before {
				return errors.New("nothing is being signed")
			}
			return nil
		})
	}()
	_, err = ca.Issue(order(admin()))
	fixture.Refused(t, err, "interrupted")

	store.Break(storetest.Healthy)
	issue(t, caOf(t, fixture.Must(stores.Open(t.Context(), uri, nil))), order(admin()))
}

func stalled(t *testing.T, store storetest.Store, name string) {
	uri, settings := store.NewKey(name, pki.ECDSAP256), store.Settings()
	ca := caOf(t, mustOpen(t, settings, uri, nil))
	// Find the shortest timeout in which this machine can open the key just now.
	settings.Timeout = 100 * time.Millisecond
	key, err := open(t, settings, uri, nil)
	for err != nil && settings.Timeout < time.Minute {
		settings.Timeout *= 2
		key, err = open(t, settings, uri, nil)
	}
	fixture.OK(t, err)
	ca.Authority = key.Authority
	want := []string{uri, "did not answer within " + settings.Timeout.String(), "key_store_timeout"}

	store.Break(storetest.Slow)
	_, err = open(t, settings, uri, nil)
	fixture.Refused(t, err, want...)
	_, err = ca.Issue(order(admin()))
	fixture.Refused(t, err, want...)

	// The next certificate does not ask again.
	store.Break(storetest.Healthy)
	_, err = ca.Issue(order(admin()))
	fixture.Refused(t, err, want...)
}
