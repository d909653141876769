package storetest

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

// AWSRegion is where the stand-in's keys are.
const AWSRegion = "eu-west-1"

const (
	awsAccessKey = "ASIASTANDIN"
	awsPrefix    = "arn:aws:kms:" + AWSRegion + ":111122223333:"
)

// AWS stands in for AWS KMS, and for the call of STS that takes an OIDC token. A key's name is an
// alias, and its versions are the keys that the alias has pointed to.
type AWS struct {
	faults
	keyring
	URL string
	// OIDCToken is the web identity that STS accepts.
	OIDCToken    string
	sessionToken string
}

// NewAWS starts the stand-in.
func NewAWS(t testing.TB) *AWS {
	a := &AWS{OIDCToken: rand.Text(), sessionToken: rand.Text()}
	a.URL = serve(t, a, (*httptest.Server).Start).URL
	return a
}

// NewKey implements Store.
func (a *AWS) NewKey(name string, algorithm pki.Algorithm) string {
	return a.ImportKey(name, fixture.Must(algorithm.Generate()))
}

// ImportKey is NewKey for a key that was made elsewhere.
func (a *AWS) ImportKey(name string, key pki.Key) string {
	a.put(name, key)
	return "awskms:///alias/" + name
}

// VersionURI names a key that the alias has pointed to, counted from 1, by its ARN.
func (a *AWS) VersionURI(name string, version int) string {
	return "awskms:///" + awsPrefix + "key/" + awsID(a.versions(name)[version-1])
}

func awsID(key keyVersion) string {
	return strings.Join([]string{key.id[:8], key.id[8:12], key.id[12:16], key.id[16:20], key.id[20:]}, "-")
}

// Secret implements Store.
func (a *AWS) Secret() string { return a.sessionToken }

// Settings implements Store.
func (a *AWS) Settings() keystore.Settings {
	return keystore.Settings{AWS: keystore.AWSSettings{Region: AWSRegion, Endpoint: a.URL, AccessKey: awsAccessKey, SecretKey: "unchecked", SessionToken: a.sessionToken}}
}

// ProviderBlock implements Store.
func (a *AWS) ProviderBlock(extra ...string) string {
	s := a.Settings().AWS
	return providerBlock("aws", map[string]string{
		"region": s.Region, "endpoint": s.Endpoint, "access_key": s.AccessKey, "secret_key": s.SecretKey, "session_token": s.SessionToken,
	}, extra)
}

// SharedConfig is a file such as HCP Terraform writes, with an endpoint that keeps STS on loopback.
// That must be in a services section: the SDK logs in before it reads a profile's own endpoint_url.
func (a *AWS) SharedConfig(section, tokenFile string) string {
	return fmt.Sprintf("[%s]\nrole_arn = arn:aws:iam::111122223333:role/pki\nweb_identity_token_file = %s\nservices = stand-in\n"+
		"[services stand-in]\nsts =\n  endpoint_url = %s\n", section, tokenFile, a.URL)
}

type awsRequest struct {
	KeyID                         string `json:"KeyId"`
	Message                       []byte
	MessageType, SigningAlgorithm string
}

// ServeHTTP speaks the protocol "AWS JSON 1.1". It checks a request's token and region, but not its signature.
func (a *AWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	action, forKMS := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "TrentService.")
	if !forKMS {
		a.assumeRole(w, r)
		return
	}
	fault := a.admit(action == "Sign")
	withhold(fault, r)
	var request awsRequest
	_ = json.NewDecoder(r.Body).Decode(&request)
	key, found := a.resolve(request.KeyID)
	arn := awsPrefix + request.KeyID
	if found {
		arn = awsPrefix + "key/" + awsID(key)
	}
	switch token := r.Header.Get("X-Amz-Security-Token"); {
	case fault == Failing:
		reply(w, http.StatusInternalServerError, object{"__type": "KMSInternalException"})
	case fault == Throttling:
		awsError(w, "ThrottlingException", "Rate exceeded")
	case fault == Expired:
		awsError(w, "ExpiredTokenException", "The security token included in the request is expired")
	case token != a.sessionToken:
		awsError(w, "InvalidSignatureException", "The Canonical String for this request should have been 'POST\n/\nx-amz-security-token:"+token+"\n'")
	case fault == Denying:
		awsError(w, "AccessDeniedException", "User is not authorized to perform: kms:"+action+" on resource: "+arn)
	case !found || !strings.Contains(r.Header.Get("Authorization"), "/"+AWSRegion+"/kms/"):
		awsError(w, "NotFoundException", arn+" is not found.")
	case key.disabled:
		awsError(w, "DisabledException", arn+" is disabled.")
	case key.label == "SYMMETRIC_DEFAULT":
		awsError(w, "UnsupportedOperationException", "")
	case action == "GetPublicKey":
		reply(w, http.StatusOK, object{
			"KeyId": arn, "PublicKey": fixture.Must(x509.MarshalPKIXPublicKey(key.Public())), "KeyUsage": cmp.Or(key.label, "SIGN_VERIFY"),
			"KeySpec": strings.NewReplacer("ECDSA", "ECC_NIST", "-", "_").Replace(string(key.algorithm())), "SigningAlgorithms": awsAlgorithms(key),
		})
	default:
		awsSign(w, key, request, fault)
	}
}

func (a *AWS) resolve(id string) (keyVersion, bool) {
	a.keyMutex.Lock()
	defer a.keyMutex.Unlock()
	id = strings.TrimPrefix(strings.TrimPrefix(id, awsPrefix), "key/")
	for name, versions := range a.keys {
		for i, key := range versions {
			if id == awsID(key) || (id == "alias/"+name && i == len(versions)-1) {
				return key, true
			}
		}
	}
	return keyVersion{}, false
}

// awsAlgorithms lists PSS first, to catch a client that takes the first.
func awsAlgorithms(key keyVersion) []string {
	if bits, isECDSA := strings.CutPrefix(string(key.algorithm()), "ECDSA-P"); isECDSA {
		return []string{"ECDSA_SHA_" + bits}
	}
	return []string{"RSASSA_PSS_SHA_256", "RSASSA_PKCS1_V1_5_SHA_256"}
}

func awsSign(w http.ResponseWriter, key keyVersion, request awsRequest, fault Fault) {
	if !slices.Contains(awsAlgorithms(key), request.SigningAlgorithm) {
		awsError(w, "InvalidKeyUsageException", "Algorithm "+request.SigningAlgorithm+" is incompatible with key spec.")
		return
	}
	var options crypto.SignerOpts = crypto.SHA256
	switch request.SigningAlgorithm {
	case "ECDSA_SHA_384":
		options = crypto.SHA384
	case "RSASSA_PSS_SHA_256":
		options = &rsa.PSSOptions{Hash: crypto.SHA256}
	}
	digest := request.Message
	if request.MessageType != "DIGEST" {
		hash := options.HashFunc().New()
		hash.Write(digest)
		digest = hash.Sum(nil)
	}
	if signature, fits := key.sign(digest, options, fault); fits {
		reply(w, http.StatusOK, object{"KeyId": request.KeyID, "Signature": signature, "SigningAlgorithm": request.SigningAlgorithm})
	} else {
		awsError(w, "ValidationException", "Digest is invalid length for algorithm "+request.SigningAlgorithm+".")
	}
}

func awsError(w http.ResponseWriter, code, message string) {
	reply(w, http.StatusBadRequest, object{"__type": code, "message": message})
}

func (a *AWS) assumeRole(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("Action") != "AssumeRoleWithWebIdentity" || r.FormValue("WebIdentityToken") != a.OIDCToken {
		http.Error(w, "<ErrorResponse><Error><Code>ExpiredTokenException</Code><Message>Token expired</Message></Error></ErrorResponse>", http.StatusBadRequest)
		return
	}
	_, _ = fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
		<AccessKeyId>%s</AccessKeyId><SecretAccessKey>unchecked</SecretAccessKey><SessionToken>%s</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
		</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, awsAccessKey, a.sessionToken)
}
