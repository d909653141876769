package keystore

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/kms/apiv1/kmspb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

const (
	gcpStore    = "Google Cloud KMS"
	gcpVersions = "/cryptoKeyVersions/"
)

var errGCPChecksum = errors.New("a message to or from " + gcpStore + " does not match its checksum or its key; run again")

func parseGCP(rest string) (URI, error) {
	groups := match(`/*(projects/[\w.:-]+/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+)(?:/(?:cryptoKeyVersions|versions)/([1-9]\d*))?`, rest)
	if groups == nil {
		return URI{}, errForm
	}
	uri := URI{name: groups[1], version: groups[2], rest: groups[1]}
	if uri.version != "" {
		uri.rest += gcpVersions + uri.version
	}
	return uri, nil
}

func (s *Stores) findGCP(ctx context.Context, uri URI, pin crypto.PublicKey) (*version, error) {
	client, err := s.gcpClient.get(ctx, s.newGCPClient)
	if err != nil {
		return nil, err
	}
	if uri.version != "" {
		public, err := client.publicKey(ctx, uri.rest)
		switch {
		case err != nil:
			return nil, err
		case !fits(public, pin):
			return nil, otherKey("version " + uri.version + " does not fit")
		}
		return client.version(uri.rest, public), nil
	}
	listed, err := client.list(ctx, uri.name)
	if err != nil {
		return nil, err
	}
	var unseen []string
	for _, candidate := range listed {
		if state := candidate.GetState(); state != kmspb.CryptoKeyVersion_ENABLED {
			unseen = append(unseen, fmt.Sprintf("%s (%s)", path.Base(candidate.GetName()), state))
			continue
		}
		// A key's versions can differ in algorithm, and a newer one must not hide the CA's.
		if err := checkGCPAlgorithm(candidate.GetAlgorithm()); err != nil {
			if pin == nil {
				return nil, err
			}
			continue
		}
		public, err := client.publicKey(ctx, candidate.GetName())
		if err != nil {
			return nil, err
		}
		if fits(public, pin) {
			return client.version(candidate.GetName(), public), nil
		}
	}
	return nil, noVersionFits(pin, unseen)
}

// list returns a key's versions, newest first.
func (c *gcpClient) list(ctx context.Context, name string) ([]*kmspb.CryptoKeyVersion, error) {
	ctx, err := c.prepare(ctx, "parent="+url.QueryEscape(name))
	if err != nil {
		return nil, err
	}
	var all []*kmspb.CryptoKeyVersion
	for request := (&kmspb.ListCryptoKeyVersionsRequest{Parent: name}); ; {
		page, err := c.ListCryptoKeyVersions(ctx, request)
		if err != nil {
			return nil, explainGCP(err, "list")
		}
		all = append(all, page.GetCryptoKeyVersions()...)
		if request.PageToken = page.GetNextPageToken(); request.PageToken == "" {
			break
		}
	}
	// Names differ only in their last part, which is a number.
	slices.SortFunc(all, func(a, b *kmspb.CryptoKeyVersion) int {
		return cmp.Or(len(b.GetName())-len(a.GetName()), strings.Compare(b.GetName(), a.GetName()))
	})
	return all, nil
}

func (c *gcpClient) publicKey(ctx context.Context, name string) (crypto.PublicKey, error) {
	ctx, err := c.prepare(ctx, "name="+url.QueryEscape(name))
	if err != nil {
		return nil, err
	}
	key, err := c.GetPublicKey(ctx, &kmspb.GetPublicKeyRequest{Name: name})
	if err != nil {
		return nil, explainGCP(err, "viewPublicKey")
	}
	if err := checkGCPAlgorithm(key.GetAlgorithm()); err != nil {
		return nil, err
	}
	if key.GetPemCrc32C().GetValue() != checksum([]byte(key.GetPem())) || !sameGCPVersion(key.GetName(), name) {
		return nil, errGCPChecksum
	}
	return pki.ParsePublicKey(key.GetPem())
}

// sameGCPVersion leaves the project out, which goes by a name and by a number.
func sameGCPVersion(a, b string) bool {
	_, a, _ = strings.Cut(a, "/locations/")
	_, b, _ = strings.Cut(b, "/locations/")
	return a == b
}

// checkGCPAlgorithm refuses a version whose fixed hash or padding is not that of crypto/x509.
func checkGCPAlgorithm(algorithm kmspb.CryptoKeyVersion_CryptoKeyVersionAlgorithm) error {
	switch algorithm {
	case kmspb.CryptoKeyVersion_EC_SIGN_P256_SHA256, kmspb.CryptoKeyVersion_EC_SIGN_P384_SHA384,
		kmspb.CryptoKeyVersion_RSA_SIGN_PKCS1_2048_SHA256, kmspb.CryptoKeyVersion_RSA_SIGN_PKCS1_3072_SHA256, kmspb.CryptoKeyVersion_RSA_SIGN_PKCS1_4096_SHA256:
		return nil
	}
	return fmt.Errorf("%w (EC_SIGN_P256_SHA256, EC_SIGN_P384_SHA384 or RSA_SIGN_PKCS1_*_SHA256)", wrongType(algorithm.String()))
}

func (c *gcpClient) version(name string, public crypto.PublicKey) *version {
	return &version{public: public, sign: func(ctx context.Context, digest []byte) ([]byte, error) {
		ctx, err := c.prepare(ctx, "name="+url.QueryEscape(name))
		if err != nil {
			return nil, err
		}
		typed := &kmspb.Digest{Digest: &kmspb.Digest_Sha256{Sha256: digest}}
		if hashFor(public) == crypto.SHA384 {
			typed.Digest = &kmspb.Digest_Sha384{Sha384: digest}
		}
		signed, err := c.AsymmetricSign(ctx, &kmspb.AsymmetricSignRequest{Name: name, Digest: typed, DigestCrc32C: wrapperspb.Int64(checksum(digest))})
		if err != nil {
			return nil, explainGCP(err, "useToSign")
		}
		if !signed.GetVerifiedDigestCrc32C() || !sameGCPVersion(signed.GetName(), name) || signed.GetSignatureCrc32C().GetValue() != checksum(signed.GetSignature()) {
			return nil, errGCPChecksum
		}
		return signed.GetSignature(), nil
	}}
}

func checksum(data []byte) int64 {
	return int64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func explainGCP(err error, permission string) error {
	answer, remedy := status.Convert(err), remedyFailing
	switch answer.Code() {
	case codes.Unavailable:
		// gRPC keeps only the text of a failed handshake.
		return fmt.Errorf("%s cannot be reached: %s; check the network, and any endpoint or ca_cert_file in the provider's gcp block", gcpStore, oneLine(answer.Message()))
	case codes.Unauthenticated:
		remedy = gcpLoginRemedy
	case codes.PermissionDenied:
		remedy = "grant cloudkms.cryptoKeyVersions." + permission + " on the key, and check its name"
		// These are about the project that pays for the call, and no right on the key would help.
		if match(`(?s).*(has not been used in project|quota project|serviceusage).*`, answer.Message()) != nil {
			remedy = "set GOOGLE_CLOUD_QUOTA_PROJECT to a project that has the Cloud KMS API enabled, and on which you have serviceusage.services.use"
		}
	case codes.NotFound:
		remedy = "check the project, the location, the key ring, the key and its version"
	case codes.FailedPrecondition:
		remedy = "enable or restore the version, and check that the key's purpose is ASYMMETRIC_SIGN"
	case codes.ResourceExhausted:
		remedy = remedyThrottled
	}
	return refusal(gcpStore, answer.Code().String()+": "+answer.Message(), remedy)
}
