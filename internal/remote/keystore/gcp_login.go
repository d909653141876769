package keystore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"cloud.google.com/go/kms/apiv1/kmspb"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
)

const (
	gcpLoginRemedy = "log in again (`gcloud auth application-default login`), or give credentials in GOOGLE_CREDENTIALS or the provider's gcp block"
	// gcpScope is the one that lets a federated identity act as a service account.
	gcpScope   = "https://www.googleapis.com/auth/cloud-platform"
	gcpRetries = `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 3, "initialBackoff": "0.4s", "maxBackoff": "2s",
		"backoffMultiplier": 2, "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "INTERNAL"]}}]}`
)

// gcpClient is Google's generated gRPC client. The layer that usually wraps it would bring
// OpenTelemetry and xDS into the start-up of every plan.
type gcpClient struct {
	kmspb.KeyManagementServiceClient
	tokens oauth2.TokenSource
	// quotaProject pays for the calls, and must have the API enabled. Google picks one if it is empty.
	quotaProject string
	secrets      *secrets
}

func (s *Stores) newGCPClient() (*gcpClient, error) {
	settings := s.settings.GCP
	endpoint, err := url.Parse(withScheme(cmp.Or(settings.Endpoint, "cloudkms.googleapis.com")))
	if err != nil || endpoint.Scheme != "https" || endpoint.Host == "" {
		return nil, errors.New("the endpoint in the provider's gcp block is no host that speaks TLS; give one such as cloudkms.googleapis.com:443")
	}
	trust, err := trusting(settings.CACertFile)
	if err != nil {
		return nil, err
	}
	// A token source keeps its context for every later refresh.
	login, err := gcpLogin(context.WithValue(context.Background(), oauth2.HTTPClient, s.httpClient(trust)), settings)
	if err != nil {
		return nil, notLoggedIn("Google Cloud", err, gcpLoginRemedy)
	}
	connection, err := grpc.NewClient("dns:///"+endpoint.Host,
		grpc.WithTransportCredentials(credentials.NewTLS(trust)), grpc.WithDisableServiceConfig(), grpc.WithDefaultServiceConfig(gcpRetries))
	if err != nil {
		return nil, fmt.Errorf("the endpoint in the provider's gcp block cannot be used: %w", err)
	}
	return &gcpClient{kmspb.NewKeyManagementServiceClient(connection), login.TokenSource, gcpQuotaProject(login), &s.secrets}, nil
}

// gcpQuotaProject looks where Google's own clients do, in their order.
func gcpQuotaProject(login *google.Credentials) string {
	var file struct {
		QuotaProject string `json:"quota_project_id"`
	}
	_ = json.Unmarshal(login.JSON, &file) // a bare token and a metadata service have no file
	return cmp.Or(env("GOOGLE_CLOUD_QUOTA_PROJECT"), file.QuotaProject)
}

// gcpLogin also reads the variables of Terraform's google provider, which HCP Terraform sets.
func gcpLogin(ctx context.Context, settings GCPSettings) (*google.Credentials, error) {
	token, text := settings.AccessToken, settings.Credentials
	if token == "" && text == "" {
		// The library reads the last of these too, but would print JSON that was put there in place of a path.
		token, text = env("GOOGLE_OAUTH_ACCESS_TOKEN"), env("GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS")
	}
	switch {
	case token != "":
		return &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}, nil
	case text == "":
		return google.FindDefaultCredentials(ctx, gcpScope)
	case !strings.HasPrefix(text, "{"):
		var err error
		if text, err = readFile("credentials (or its variable)", text); err != nil {
			return nil, err
		}
	}
	var file struct{ Type google.CredentialsType }
	if json.Unmarshal([]byte(text), &file) != nil {
		return nil, errors.New("the credentials are not JSON")
	}
	return google.CredentialsFromJSONWithType(ctx, []byte(text), file.Type, gcpScope)
}

// prepare adds the token, the quota project, and the header by which Google routes a call to the key's region.
func (c *gcpClient) prepare(ctx context.Context, route string) (context.Context, error) {
	token, err := c.tokens.Token()
	if err != nil {
		return nil, notLoggedIn("Google Cloud", err, gcpLoginRemedy)
	}
	c.secrets.add(token.AccessToken)
	if c.quotaProject != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "x-goog-user-project", c.quotaProject)
	}
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token.AccessToken, "x-goog-request-params", route), nil
}
