package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/function"
)

func (*k8spki) Functions(context.Context) []func() function.Function {
	return constructors(parseCertificateFunction(), caCertHashFunction(), caWarningsFunction(), parseEndpointFunction(), parseSANsFunction(), clusterBundleFunction(), kubeadmFilesFunction(),
		clusterNodesFunction(), tokenIssuerFunction(), bundlePathsFunction(), oidcDocumentsFunction(), caRotationFunction(), existingCAsFunction(), ownUserDataFunction())
}

// pureFunction is a provider function from one argument to one result.
type pureFunction[In, Out any] struct {
	name, summary, description string
	parameter                  function.Parameter
	result                     function.Return
	call                       func(context.Context, In) (Out, error)
}

func (f pureFunction[In, Out]) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = f.name
}

func (f pureFunction[In, Out]) Definition(_ context.Context, _ function.DefinitionRequest, resp *function.DefinitionResponse) {
	resp.Definition = function.Definition{Summary: f.summary, MarkdownDescription: f.description, Parameters: []function.Parameter{f.parameter}, Return: f.result}
}

func (f pureFunction[In, Out]) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var in In
	if resp.Error = req.Arguments.Get(ctx, &in); resp.Error != nil {
		return
	}
	out, err := f.call(ctx, in)
	if err != nil {
		resp.Error = function.NewArgumentFuncError(0, err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, out)
}
