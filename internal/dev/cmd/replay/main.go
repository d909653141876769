// Command replay is the provider with its work taken out, for measuring Terraform's own
// floor. With K8SPKI_RECORD set it files each answer of the real provider under the hash of
// its question, in the directory K8SPKI_ANSWERS. Otherwise it only reads them back. Terraform
// then walks the same graph and writes the same state.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/k8spki/terraform-provider-k8spki/internal/provider"
)

func main() {
	_ = os.Setenv("TF_LOG_SDK", "off")
	if err := tf6server.Serve(provider.Address, func() tfprotov6.ProviderServer { return server{provider.New("replay", time.Now)} }); err != nil {
		log.Fatal(err)
	}
}

// recording gives one answer to equal requests that arrive together.
var recording sync.Mutex

func answer[Question, Answer any](ctx context.Context, question *Question, ask func(context.Context, *Question) (*Answer, error)) (*Answer, error) {
	text, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(os.Getenv("K8SPKI_ANSWERS"), fmt.Sprintf("%T-%x", *question, sha256.Sum256(text)))
	records := os.Getenv("K8SPKI_RECORD") != ""
	if records {
		recording.Lock()
		defer recording.Unlock()
	}
	result := new(Answer)
	if text, err = os.ReadFile(path); err == nil {
		return result, json.Unmarshal(text, result)
	}
	if !records {
		return nil, fmt.Errorf("no answer was recorded: %w", err)
	}
	if result, err = ask(ctx, question); err != nil {
		return nil, err
	}
	if text, err = json.Marshal(result); err != nil {
		return nil, err
	}
	return result, os.WriteFile(path, text, 0o600)
}

// timed is the one resource that is never replayed, because its requests hold the time of the plan.
const timed = "k8spki_rotation"

type server struct{ tfprotov6.ProviderServer }

func (server) ValidateResourceConfig(context.Context, *tfprotov6.ValidateResourceConfigRequest) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return &tfprotov6.ValidateResourceConfigResponse{}, nil
}

func (server) ReadResource(_ context.Context, req *tfprotov6.ReadResourceRequest) (*tfprotov6.ReadResourceResponse, error) {
	return &tfprotov6.ReadResourceResponse{NewState: req.CurrentState, Private: req.Private}, nil
}

func (s server) UpgradeResourceState(ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest) (*tfprotov6.UpgradeResourceStateResponse, error) {
	if req.TypeName == timed {
		return s.ProviderServer.UpgradeResourceState(ctx, req)
	}
	return answer(ctx, req, s.ProviderServer.UpgradeResourceState)
}

func (s server) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	if req.TypeName == timed {
		return s.ProviderServer.PlanResourceChange(ctx, req)
	}
	return answer(ctx, req, s.ProviderServer.PlanResourceChange)
}

func (s server) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	if req.TypeName == timed {
		return s.ProviderServer.ApplyResourceChange(ctx, req)
	}
	return answer(ctx, req, s.ProviderServer.ApplyResourceChange)
}

func (s server) CallFunction(ctx context.Context, req *tfprotov6.CallFunctionRequest) (*tfprotov6.CallFunctionResponse, error) {
	return answer(ctx, req, s.ProviderServer.CallFunction)
}
