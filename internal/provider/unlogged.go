package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

// Unlogged serves a run whose logs nobody reads. It hands the framework a context without the SDK's
// loggers, for the calls that Terraform makes for each instance. The framework keeps every call's context
// until the process ends, and with the loggers that is 40 MB for 500 workers.
func Unlogged(server tfprotov6.ProviderServer) tfprotov6.ProviderServer { return unlogged{server} }

type unlogged struct{ tfprotov6.ProviderServer }

// withoutValues makes a call with a context that ends when ctx does, and holds no reference to ctx.
func withoutValues[Request, Response any](ctx context.Context, call func(context.Context, Request) (Response, error), request Request) (Response, error) {
	bare, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	return call(bare, request) //nolint:contextcheck // to leave the values behind is the point
}

func (u unlogged) ValidateResourceConfig(ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return withoutValues(ctx, u.ProviderServer.ValidateResourceConfig, req)
}

func (u unlogged) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	return withoutValues(ctx, u.ProviderServer.UpgradeResourceState, req)
}

func (u unlogged) ReadResource(ctx context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	return withoutValues(ctx, u.ProviderServer.ReadResource, req)
}

func (u unlogged) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	return withoutValues(ctx, u.ProviderServer.PlanResourceChange, req)
}

func (u unlogged) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	return withoutValues(ctx, u.ProviderServer.ApplyResourceChange, req)
}

func (u unlogged) CallFunction(ctx context.Context, req *tfprotov6.CallFunctionRequest) (*tfprotov6.CallFunctionResponse, error) {
	return withoutValues(ctx, u.ProviderServer.CallFunction, req)
}
