package provider_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/provider"
)

// referee gives the framework's answers, and checks that any shortcut would give the same.
type referee struct {
	tfprotov6.ProviderServer
	t             *testing.T
	shortcuts     tfprotov6.ProviderServer
	schemas       map[string]*tfprotov6.Schema
	taken, passed atomic.Int32
}

func judge[Question, Answer any](ctx context.Context, r *referee, typeName string, question *Question,
	ask func(tfprotov6.ProviderServer, context.Context, *Question) (*Answer, error),
) (*Answer, error) {
	want, err := ask(r.ProviderServer, ctx, question)
	got, shortErr := ask(r.shortcuts, ctx, question)
	if errors.Is(shortErr, errPassedOn) {
		r.passed.Add(1)
		return want, err
	}
	r.taken.Add(1)
	decoded := cmp.Transformer("decode", func(encoded tfprotov6.DynamicValue) tftypes.Value {
		return fixture.Must(encoded.Unmarshal(r.schemas[typeName].ValueType()))
	})
	if !cmp.Equal(got, want, decoded) {
		r.t.Errorf("the shortcut's %T for a %s is not the framework's", got, typeName)
	}
	return want, err
}

func (r *referee) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return judge(ctx, r, req.TypeName, req, tfprotov6.ProviderServer.ValidateResourceConfig)
}

func (r *referee) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	return judge(ctx, r, req.TypeName, req, tfprotov6.ProviderServer.UpgradeResourceState)
}

func (r *referee) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	return judge(ctx, r, req.TypeName, req, tfprotov6.ProviderServer.ReadResource)
}

func (r *referee) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	return judge(ctx, r, req.TypeName, req, tfprotov6.ProviderServer.PlanResourceChange)
}

var errPassedOn = errors.New("passed on")

// absent stands where the framework would, and only reports that it was asked.
type absent struct{ tfprotov6.ProviderServer }

func (absent) ValidateResourceConfig(context.Context, *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return nil, errPassedOn
}

func (absent) UpgradeResourceState(context.Context, *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	return nil, errPassedOn
}

func (absent) ReadResource(context.Context, *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	return nil, errPassedOn
}

func (absent) PlanResourceChange(context.Context, *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	return nil, errPassedOn
}

func TestShortcutsAnswerAsTheFrameworkDoes(t *testing.T) {
	acctest.Each(t, func(t *testing.T, c *testCase) {
		r := &referee{t: t}
		r.ProviderServer, r.shortcuts = provider.Behind(provider.New("test", c.Clock.Now), absent{})
		r.schemas = fixture.Must(r.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})).ResourceSchemas
		c.Serve(r)
		given := fixture.CA("kubernetes")
		use := func(leafBody string) {
			c.Config(importing(theCA, given.Certs.PEM()), ca("keep_key = true\nprivate_key_pem = "+acctest.Quote(given.Key.PEM())), accountKey, leaf(leafBody),
				config(server+account("hub")), resource("bootstrap_token", "token", ""), resource("cert_request", "request", admin))
		}
		use("")
		c.Apply()
		r.taken.Store(0)
		r.passed.Store(0)
		c.Clock.Advance(day / 2)
		c.Settled()
		fixture.Equal(t, "an idle plan takes shortcuts alone", r.taken.Load() >= 4*6 && r.passed.Load() == 0, true)

		use("sans = [\"a.example.com\"]\nauto_renew = false")
		c.Apply()
		c.Clock.Advance(300 * day)
		c.Plan("-refresh=false")
		c.Apply()
		for phrase, body := range map[string]string{
			"Missing Configuration for Required Attribute": "ca = { cert_pem = null, private_key_pem = k8spki_ca.ca.private_key_pem }\nprofile = \"apiserver\"",
			"ca attribute as the provider has marked":      "ca = null\nprofile = \"apiserver\"",
			"serial_number": "ca = k8spki_ca.ca\nprofile = \"apiserver\"\nserial_number = \"1\"",
		} {
			c.Config(ca(""), resource("leaf_cert", "leaf", body))
			c.Refuses(phrase)
		}
		use("")
		c.Must("destroy", "-auto-approve")
	})
}
