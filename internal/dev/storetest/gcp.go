package storetest

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cloud.google.com/go/kms/apiv1/kmspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

const (
	gcpKeys     = "projects/stand-in/locations/europe-west1/keyRings/pki/cryptoKeys/"
	gcpVersions = "/cryptoKeyVersions/"
	// pageSize is small, so that every list has pages.
	pageSize = 2
)

// GCP stands in for Google Cloud KMS over gRPC, and for the exchange of an OIDC token.
type GCP struct {
	kmspb.UnimplementedKeyManagementServiceServer
	faults
	keyring
	// OIDCToken is what URL + "/token" exchanges for an access token.
	URL, OIDCToken string
	// QuotaProject, if it is set before the first call, is the only project that has the API enabled.
	QuotaProject string

	server                  *httptest.Server
	accessToken, caCertFile string
}

// NewGCP starts the stand-in.
func NewGCP(t testing.TB) *GCP {
	g := &GCP{OIDCToken: rand.Text(), accessToken: rand.Text()}
	service, routes := grpc.NewServer(), http.NewServeMux()
	kmspb.RegisterKeyManagementServiceServer(service, g)
	routes.Handle("/", service)
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("subject_token") != g.OIDCToken {
			reply(w, http.StatusBadRequest, object{"error": "invalid_grant", "error_description": "ID Token is stale to sign-in."})
			return
		}
		reply(w, http.StatusOK, object{"access_token": g.accessToken, "token_type": "Bearer", "expires_in": 3600})
	})
	serve(t, routes, func(server *httptest.Server) {
		g.server = server
		server.StartTLS()
	})
	g.URL, g.caCertFile = g.server.URL, caCertFile(t, g.server)
	return g
}

// NewKey implements Store.
func (g *GCP) NewKey(name string, algorithm pki.Algorithm) string {
	g.add(name, algorithm)
	return "gcpkms://" + gcpKeys + name
}

// VersionURI names a version, counted from 1.
func (*GCP) VersionURI(name string, version int) string {
	return fmt.Sprint("gcpkms://", gcpKeys, name, gcpVersions, version)
}

// Secret implements Store.
func (g *GCP) Secret() string { return g.accessToken }

// Settings implements Store.
func (g *GCP) Settings() keystore.Settings {
	return keystore.Settings{GCP: keystore.GCPSettings{Endpoint: g.URL, AccessToken: g.accessToken, CACertFile: g.caCertFile}}
}

// ProviderBlock implements Store.
func (g *GCP) ProviderBlock(extra ...string) string {
	return providerBlock("gcp", map[string]string{"endpoint": g.URL, "access_token": g.accessToken, "ca_cert_file": g.caCertFile}, extra)
}

// Credentials is the JSON of a federated identity, such as HCP Terraform writes.
func (g *GCP) Credentials(tokenFile string) string {
	return string(fixture.Must(json.Marshal(object{
		"type": "external_account", "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/hcp",
		"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "token_url": g.URL + "/token", "credential_source": object{"file": tokenFile},
	})))
}

// enter is what every call passes first. field and name are the resource that it is about.
func (g *GCP) enter(ctx context.Context, permission, field, name string) (Fault, error) {
	fault := g.admit(permission == "useToSign")
	has := func(header, value string) bool {
		return slices.Contains(metadata.ValueFromIncomingContext(ctx, header), value)
	}
	switch {
	case fault == Down:
		g.server.CloseClientConnections()
		fallthrough
	case fault == Slow:
		<-ctx.Done()
		return fault, ctx.Err()
	case fault == Failing:
		return fault, status.Error(codes.Internal, "Internal error encountered.")
	case fault == Throttling:
		return fault, status.Error(codes.ResourceExhausted, "Quota exceeded for quota metric 'Cryptographic requests'")
	case fault == Expired || !has("authorization", "Bearer "+g.accessToken):
		return fault, status.Error(codes.Unauthenticated, "Request had invalid authentication credentials.")
	case g.QuotaProject != "" && !has("x-goog-user-project", g.QuotaProject):
		return fault, status.Error(codes.PermissionDenied, "Cloud Key Management Service (KMS) API has not been used in project 1 before or it is disabled.")
	case fault == Denying:
		return fault, status.Errorf(codes.PermissionDenied, "Permission 'cloudkms.cryptoKeyVersions.%s' denied on resource '%s' (or it may not exist).", permission, name)
	case !has("x-goog-request-params", field+"="+url.QueryEscape(name)):
		return fault, status.Error(codes.NotFound, "The request concerns location 'europe-west1' but was sent to location 'global'.")
	}
	return fault, nil
}

func (g *GCP) enabledVersion(name string) (keyVersion, error) {
	key, text, _ := strings.Cut(strings.TrimPrefix(name, gcpKeys), gcpVersions)
	versions := g.versions(key)
	switch number, _ := strconv.Atoi(text); {
	case number < 1 || number > len(versions):
		return keyVersion{}, status.Errorf(codes.NotFound, "CryptoKeyVersion %s not found.", name)
	case versions[number-1].disabled:
		return keyVersion{}, status.Errorf(codes.FailedPrecondition, "%s is not enabled, current state is: DISABLED.", name)
	default:
		return versions[number-1], nil
	}
}

func gcpAlgorithm(key keyVersion) kmspb.CryptoKeyVersion_CryptoKeyVersionAlgorithm {
	name := strings.Replace(string(key.algorithm()), "RSA-", "RSA_SIGN_PKCS1_", 1) + "_SHA256"
	if bits, isECDSA := strings.CutPrefix(string(key.algorithm()), "ECDSA-P"); isECDSA {
		name = "EC_SIGN_P" + bits + "_SHA" + bits
	}
	return kmspb.CryptoKeyVersion_CryptoKeyVersionAlgorithm(kmspb.CryptoKeyVersion_CryptoKeyVersionAlgorithm_value[cmp.Or(key.label, name)])
}

func crc32c(data []byte) *wrapperspb.Int64Value {
	return wrapperspb.Int64(int64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))))
}

// ListCryptoKeyVersions implements the service.
func (g *GCP) ListCryptoKeyVersions(ctx context.Context, request *kmspb.ListCryptoKeyVersionsRequest) (*kmspb.ListCryptoKeyVersionsResponse, error) {
	if _, err := g.enter(ctx, "list", "parent", request.GetParent()); err != nil {
		return nil, err
	}
	versions := g.versions(strings.TrimPrefix(request.GetParent(), gcpKeys))
	if versions == nil {
		return nil, status.Errorf(codes.NotFound, "CryptoKey %s not found.", request.GetParent())
	}
	page := &kmspb.ListCryptoKeyVersionsResponse{}
	first, _ := strconv.Atoi(request.GetPageToken())
	for i := first; i < min(first+pageSize, len(versions)); i++ {
		listed := &kmspb.CryptoKeyVersion{Name: fmt.Sprint(request.GetParent(), gcpVersions, i+1), Algorithm: gcpAlgorithm(versions[i]), State: kmspb.CryptoKeyVersion_ENABLED}
		if versions[i].disabled {
			listed.State = kmspb.CryptoKeyVersion_DISABLED
		}
		page.CryptoKeyVersions = append(page.CryptoKeyVersions, listed)
	}
	if first+pageSize < len(versions) {
		page.NextPageToken = strconv.Itoa(first + pageSize)
	}
	return page, nil
}

// GetPublicKey implements the service.
func (g *GCP) GetPublicKey(ctx context.Context, request *kmspb.GetPublicKeyRequest) (*kmspb.PublicKey, error) {
	if _, err := g.enter(ctx, "viewPublicKey", "name", request.GetName()); err != nil {
		return nil, err
	}
	key, err := g.enabledVersion(request.GetName())
	if err != nil {
		return nil, err
	}
	text := fixture.Must(pki.EncodePublicKeys(key.Public()))
	return &kmspb.PublicKey{Name: request.GetName(), Pem: text, PemCrc32C: crc32c([]byte(text)), Algorithm: gcpAlgorithm(key)}, nil
}

// AsymmetricSign implements the service.
func (g *GCP) AsymmetricSign(ctx context.Context, request *kmspb.AsymmetricSignRequest) (*kmspb.AsymmetricSignResponse, error) {
	fault, err := g.enter(ctx, "useToSign", "name", request.GetName())
	if err != nil {
		return nil, err
	}
	key, err := g.enabledVersion(request.GetName())
	if err != nil {
		return nil, err
	}
	digest, hash := request.GetDigest().GetSha256(), crypto.SHA256
	if key.algorithm() == pki.ECDSAP384 {
		digest, hash = request.GetDigest().GetSha384(), crypto.SHA384
	}
	checked := request.GetDigestCrc32C() != nil
	signature, fits := key.sign(digest, hash, Healthy)
	if !fits || (checked && request.GetDigestCrc32C().GetValue() != crc32c(digest).GetValue()) {
		return nil, status.Error(codes.InvalidArgument, "The digest does not match the algorithm or its checksum.")
	}
	signed := &kmspb.AsymmetricSignResponse{Name: request.GetName(), Signature: signature, SignatureCrc32C: crc32c(signature), VerifiedDigestCrc32C: checked}
	if fault == Corrupting {
		signature[len(signature)-1] ^= 1
	}
	return signed, nil
}
