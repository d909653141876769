package keystore_test

import (
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/storetest"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/remote/keystore"
)

type cloud interface {
	storetest.Store
	VersionURI(name string, version int) string
	Disable(name string, version int)
	Relabel(name string, version int, label string)
}

// checkVersions covers what only a cloud has: URIs that name a version, and disabled versions.
func checkVersions(t *testing.T, store cloud, missing, disabled []string, unfit map[string]string) {
	settings, uri := store.Settings(), store.NewKey("ca", pki.ECDSAP256)
	first := mustOpen(t, settings, uri, nil).Authority.Public()
	// Version 10 sorts before version 9 as text.
	for range 9 {
		store.Rotate("ca")
	}
	samePublic(t, mustOpen(t, settings, store.VersionURI("ca", 1), nil).Authority.Public(), first)
	samePublic(t, mustOpen(t, settings, uri, nil).Authority.Public(), mustOpen(t, settings, store.VersionURI("ca", 10), nil).Authority.Public())
	_, err := open(t, settings, store.VersionURI("ca", 2), first)
	wrapsOtherKey(t, err, store.VersionURI("ca", 2))

	_, err = open(t, settings, uri+"-missing", nil)
	fixture.Refused(t, err, append(missing, uri+"-missing")...)

	ca := caOf(t, mustOpen(t, settings, store.VersionURI("ca", 1), nil))
	store.Disable("ca", 1)
	_, err = open(t, settings, store.VersionURI("ca", 1), first)
	fixture.Refused(t, err, disabled...)
	_, err = ca.Issue(order(admin()))
	fixture.Refused(t, err, disabled...)

	uri = store.NewKey("unfit", pki.ECDSAP256)
	for label, phrase := range unfit {
		store.Relabel("unfit", 1, label)
		_, err = open(t, settings, uri, nil)
		fixture.Refused(t, err, uri, phrase, "use a signing key of RSA")
	}
}

// checkSearch has the CA's version found behind newer ones that cannot serve.
func checkSearch(t *testing.T, store cloud, unfitLabel string) {
	settings, uri := store.Settings(), store.NewKey("ca", pki.ECDSAP256)
	pin := mustOpen(t, settings, uri, nil).Authority.Public()
	store.Rotate("ca")
	store.Relabel("ca", 2, unfitLabel)
	samePublic(t, mustOpen(t, settings, uri, pin).Authority.Public(), pin)
	store.Rotate("ca")
	store.Disable("ca", 3)
	samePublic(t, mustOpen(t, settings, uri, pin).Authority.Public(), pin)

	store.Disable("ca", 1)
	_, err := open(t, settings, uri, pin)
	wrapsOtherKey(t, err, "none of its enabled versions fits", "enable that")
	store.Disable("ca", 2)
	_, err = open(t, settings, uri, nil)
	fixture.Refused(t, err, "enable")
}

func TestAWS(t *testing.T) {
	t.Parallel()
	contract{newStore: func(t *testing.T) storetest.Store { return storetest.NewAWS(t) }, movesAlias: true, says: map[storetest.Fault][]string{
		storetest.Failing:    {"KMSInternalException"},
		storetest.Throttling: {"Rate exceeded"},
		storetest.Denying:    {"is not authorized", "allow kms:"},
		storetest.Expired:    {"is expired", "log in again"},
		storetest.Corrupting: {"does not fit"},
	}}.run(t)
	checkVersions(t, storetest.NewAWS(t), []string{"is not found", "check the key's name and the region"}, []string{"is disabled", "enable the key"},
		map[string]string{"SYMMETRIC_DEFAULT": "UnsupportedOperationException", "KEY_AGREEMENT": "ECC_NIST_P256 for KEY_AGREEMENT"})
}

func TestGCP(t *testing.T) {
	t.Parallel()
	contract{newStore: func(t *testing.T) storetest.Store { return storetest.NewGCP(t) }, says: map[storetest.Fault][]string{
		storetest.Failing:    {"Internal error"},
		storetest.Throttling: {"Quota exceeded"},
		storetest.Denying:    {"denied on resource", "grant cloudkms.cryptoKeyVersions."},
		storetest.Expired:    {"invalid authentication credentials", "log in again"},
		storetest.Corrupting: {"checksum"},
	}}.run(t)
	checkVersions(t, storetest.NewGCP(t), []string{"not found", "check the project"}, []string{"DISABLED", "enable or restore"},
		map[string]string{"RSA_SIGN_PSS_2048_SHA256": "type RSA_SIGN_PSS", "RSA_SIGN_PKCS1_4096_SHA512": "SHA512", "GOOGLE_SYMMETRIC_ENCRYPTION": "SYMMETRIC"})
	checkSearch(t, storetest.NewGCP(t), "EC_SIGN_SECP256K1_SHA256")
}

func TestAzure(t *testing.T) {
	t.Parallel()
	contract{newStore: func(t *testing.T) storetest.Store { return storetest.NewAzure(t) }, says: map[storetest.Fault][]string{
		storetest.Failing:    {"An internal error"},
		storetest.Throttling: {"too many requests"},
		storetest.Denying:    {"is not authorized", "grant the permission"},
		storetest.Expired:    {"TokenExpired", "log in again"},
		storetest.Corrupting: {"does not fit"},
	}}.run(t)
	checkVersions(t, storetest.NewAzure(t), []string{"was not found", "check the names"}, []string{"on a disabled key", "enable that version"},
		map[string]string{"P-256K": "type EC P-256K"})
	checkSearch(t, storetest.NewAzure(t), "P-256K")
}

// login is one way to give a cloud's settings. Each has explicit credentials.
type login struct {
	env    map[string]string
	change func(*keystore.Settings)
	// refusal is empty where the key opens.
	refusal string
}

const staleSecret = "a-stale-secret"

func checkLogins(t *testing.T, store storetest.Store, uri string, logins map[string]login) {
	for name, login := range logins {
		t.Run(name, func(t *testing.T) {
			for name, value := range login.env {
				t.Setenv(name, value)
			}
			settings := store.Settings()
			login.change(&settings)
			_, err := open(t, settings, uri, nil)
			if login.refusal == "" {
				fixture.OK(t, err)
				return
			}
			fixture.Refused(t, err, login.refusal)
			fixture.Omits(t, err.Error(), store.Secret(), staleSecret)
		})
	}
}

func TestAWSLogins(t *testing.T) {
	store := storetest.NewAWS(t)
	federated := func(section, profile, token string) func(*keystore.Settings) {
		file := writeFile(t, store.SharedConfig(section, writeFile(t, token)))
		return func(s *keystore.Settings) {
			s.AWS = keystore.AWSSettings{Region: storetest.AWSRegion, Endpoint: store.URL, SharedConfigFile: file, Profile: profile}
		}
	}
	otherKeys := map[string]string{"AWS_ACCESS_KEY_ID": "OTHER", "AWS_SECRET_ACCESS_KEY": staleSecret}
	checkLogins(t, store, store.NewKey("ca", pki.ECDSAP256), map[string]login{
		"shared config file": {env: otherKeys, change: federated("default", "", store.OIDCToken)},
		"profile":            {env: otherKeys, change: federated("profile pki", "pki", store.OIDCToken)},
		"no such profile":    {env: otherKeys, change: federated("default", "pki", store.OIDCToken), refusal: "logging in to AWS failed"},
		"stale OIDC token":   {env: otherKeys, change: federated("default", "", staleSecret), refusal: "Token expired"},
		"variables": {
			env:    map[string]string{"AWS_REGION": storetest.AWSRegion, "AWS_ENDPOINT_URL_KMS": store.URL},
			change: func(s *keystore.Settings) { s.AWS.Region, s.AWS.Endpoint = "", "" },
		},
		"missing file":   {change: func(s *keystore.Settings) { s.AWS.SharedConfigFile = t.TempDir() + "/missing" }, refusal: "shared_config_file names cannot be read"},
		"no region":      {change: func(s *keystore.Settings) { s.AWS.Region = "" }, refusal: "set AWS_REGION"},
		"another region": {change: func(s *keystore.Settings) { s.AWS.Region = "us-east-1" }, refusal: "AWS KMS in us-east-1 says: NotFoundException"},
		"echoed token":   {change: func(s *keystore.Settings) { s.AWS.SessionToken = staleSecret }, refusal: "x-amz-security-token:(hidden)"},
	})
	checkLogins(t, store, store.VersionURI("ca", 1), map[string]login{
		"the ARN's region alone": {change: func(s *keystore.Settings) {
			federated("default", "", store.OIDCToken)(s)
			s.AWS.Region = ""
		}},
		"the ARN's region wins": {change: func(s *keystore.Settings) { s.AWS.Region = "us-east-1" }},
	})
	// The stand-in speaks no TLS, which shows that the URI's host was called, and with HTTPS.
	checkLogins(t, store, "awskms://"+strings.TrimPrefix(store.URL, "http://")+"/alias/ca", map[string]login{
		"the URI's host wins": {change: func(*keystore.Settings) {}, refusal: "HTTP response to HTTPS client"},
	})
}

func TestGCPLogins(t *testing.T) {
	store := storetest.NewGCP(t)
	federated := func(token string) string { return store.Credentials(writeFile(t, token)) }
	with := func(credentials string) func(*keystore.Settings) {
		return func(s *keystore.Settings) { s.GCP.AccessToken, s.GCP.Credentials = "", credentials }
	}
	good := federated(store.OIDCToken)
	checkLogins(t, store, store.NewKey("ca", pki.ECDSAP256), map[string]login{
		"JSON":                      {env: map[string]string{"GOOGLE_OAUTH_ACCESS_TOKEN": staleSecret}, change: with(good)},
		"file":                      {change: with(writeFile(t, "\ufeff"+good))},
		"GOOGLE_CREDENTIALS":        {env: map[string]string{"GOOGLE_CREDENTIALS": good}, change: with("")},
		"GOOGLE_OAUTH_ACCESS_TOKEN": {env: map[string]string{"GOOGLE_OAUTH_ACCESS_TOKEN": store.Secret()}, change: with("")},
		"JSON for a path":           {env: map[string]string{"GOOGLE_APPLICATION_CREDENTIALS": good}, change: with("")},
		"stale OIDC token":          {change: with(federated(staleSecret)), refusal: "ID Token is stale"},
		"damaged JSON":              {change: with(`{"private_key": "` + staleSecret), refusal: "not JSON"},
		"token for credentials":     {change: with(staleSecret), refusal: "cannot be read"},
		"untrusted":                 {change: func(s *keystore.Settings) { s.GCP.CACertFile = "" }, refusal: "ca_cert_file"},
		"no TLS":                    {change: func(s *keystore.Settings) { s.GCP.Endpoint = strings.Replace(store.URL, "https", "http", 1) }, refusal: "speaks TLS"},
	})
}

func TestGCPGetsTheQuotaProject(t *testing.T) {
	store := storetest.NewGCP(t)
	store.QuotaProject = "payer"
	inFile := func(project string) func(*keystore.Settings) {
		credentials := strings.Replace(store.Credentials(writeFile(t, store.OIDCToken)), "{", `{"quota_project_id": "`+project+`", `, 1)
		return func(s *keystore.Settings) { s.GCP.AccessToken, s.GCP.Credentials = "", credentials }
	}
	variable := map[string]string{"GOOGLE_CLOUD_QUOTA_PROJECT": "payer"}
	checkLogins(t, store, store.NewKey("ca", pki.ECDSAP256), map[string]login{
		"none":              {change: func(*keystore.Settings) {}, refusal: "set GOOGLE_CLOUD_QUOTA_PROJECT"},
		"the variable":      {env: variable, change: func(*keystore.Settings) {}},
		"the credentials":   {change: inFile("payer")},
		"the variable wins": {env: variable, change: inFile("other")},
	})
}

func TestAzureLogins(t *testing.T) {
	store := storetest.NewAzure(t)
	given := store.Settings().Azure
	fromVariables := func(s *keystore.Settings) { s.Azure.TenantID, s.Azure.ClientID, s.Azure.ClientSecret = "", "", "" }
	checkLogins(t, store, store.NewKey("ca", pki.ECDSAP256), map[string]login{
		"files": {env: map[string]string{"ARM_CLIENT_ID": "other", "ARM_CLIENT_SECRET": staleSecret}, change: func(s *keystore.Settings) {
			s.Azure.ClientID, s.Azure.ClientSecret = "", ""
			s.Azure.ClientIDFile, s.Azure.OIDCTokenFile = writeFile(t, given.ClientID+"\n"), writeFile(t, store.OIDCToken+"\n")
		}},
		"ARM_OIDC_TOKEN":    {env: map[string]string{"ARM_TENANT_ID": given.TenantID, "ARM_CLIENT_ID": given.ClientID, "ARM_OIDC_TOKEN": store.OIDCToken}, change: fromVariables},
		"ARM_CLIENT_SECRET": {env: map[string]string{"ARM_TENANT_ID": given.TenantID, "ARM_CLIENT_ID": given.ClientID, "ARM_CLIENT_SECRET": given.ClientSecret}, change: fromVariables},
		"stale secret":      {change: func(s *keystore.Settings) { s.Azure.ClientSecret = staleSecret }, refusal: "logging in to Azure failed"},
		"no tenant":         {change: func(s *keystore.Settings) { s.Azure.TenantID = "" }, refusal: "needs tenant_id"},
		"no proof":          {change: func(s *keystore.Settings) { s.Azure.ClientSecret = "" }, refusal: "has no client_secret"},
		"untrusted":         {change: func(s *keystore.Settings) { s.Azure.CACertFile = "" }, refusal: "give the CA of its TLS certificate"},
	})
}
