package provider_test

import (
	"context"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/provider"
)

type loggerKey struct{}

// applyingServer stands for a rollout that works until it is told to stop.
type applyingServer struct {
	tfprotov6.ProviderServer
	began chan<- bool
}

func (s applyingServer) ApplyResourceChange(ctx context.Context, _ *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	s.began <- ctx.Value(loggerKey{}) != nil
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAnUnloggedCallLosesItsLoggersAndCanStillBeCancelled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), loggerKey{}, "a logger"))
	began, ended := make(chan bool), make(chan error)
	go func() {
		_, err := provider.Unlogged(applyingServer{began: began}).ApplyResourceChange(ctx, nil)
		ended <- err
	}()
	fixture.Equal(t, "whether the call has a logger", <-began, false)
	cancel()
	fixture.Refused(t, <-ended, "canceled")
}
