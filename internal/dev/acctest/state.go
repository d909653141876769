package acctest

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
)

// StateFile holds the case's state.
const StateFile = tfrun.StateFile

// Attributes returns one attribute of every instance in state that has it, by address.
// Strings come as they are, and other values as JSON.
func (c *Case) Attributes(name string) map[string]string {
	c.t.Helper()
	values := map[string]string{}
	for address, raw := range c.rawAttributes(name) {
		text := strings.Join(strings.Fields(string(raw)), "")
		_ = json.Unmarshal(raw, &text) // leaves anything but a string as it is
		values[address] = text
	}
	return values
}

// Decode returns one attribute of one instance as a Go value.
func Decode[V any](c *Case, address, name string) V {
	c.t.Helper()
	var value V
	fixture.OK(c.t, json.Unmarshal(c.rawAttributes(name)[address], &value))
	return value
}

func (c *Case) rawAttributes(name string) map[string]json.RawMessage {
	c.t.Helper()
	var state struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key        json.RawMessage `json:"index_key"`
				Attributes map[string]json.RawMessage
			}
		}
	}
	fixture.OK(c.t, json.Unmarshal([]byte(c.Read(StateFile)), &state))
	values := map[string]json.RawMessage{}
	for _, resource := range state.Resources {
		for _, instance := range resource.Instances {
			address := strings.TrimPrefix(resource.Module+"."+strings.Replace(resource.Mode+".", "managed.", "", 1), ".") + resource.Type + "." + resource.Name
			if instance.Key != nil {
				address += fmt.Sprintf("[%s]", instance.Key)
			}
			if raw, found := instance.Attributes[name]; found {
				values[address] = raw
			}
		}
	}
	return values
}

// Attribute returns one attribute of one instance.
func (c *Case) Attribute(address, name string) string {
	c.t.Helper()
	value, found := c.Attributes(name)[address]
	if !found {
		c.t.Fatalf("the state has no %s.%s", address, name)
	}
	return value
}

// Cert parses an instance's cert_pem.
func (c *Case) Cert(address string) *x509.Certificate {
	c.t.Helper()
	return fixture.Must(pki.ParseCertificates(c.Attribute(address, "cert_pem")))[0]
}

// Damage overwrites the first copy of an attribute's value in the state file, and returns a
// function that undoes it. Resources are stored in the order of their addresses.
func (c *Case) Damage(address, name, value string) (restore func()) {
	c.t.Helper()
	state := c.Read(StateFile)
	encode := func(text string) string { return string(fixture.Must(json.Marshal(text))) }
	c.File(StateFile, strings.Replace(state, encode(c.Attribute(address, name)), encode(value), 1))
	fixture.Equal(c.t, "the damaged "+name, fixture.Digest(c.Attribute(address, name)), fixture.Digest(value))
	return func() { c.File(StateFile, state) }
}
