package provider

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/k8spki/terraform-provider-k8spki/internal/bundle"
)

// maxPackedBundle limits what one node's bundle may unpack to.
const maxPackedBundle = 64 << 20

// builders limits how many bundles are built at once. Each takes over a MiB meanwhile, and more than there are processors gain nothing.
var builders = make(chan struct{}, runtime.GOMAXPROCS(0))

// lazyBundle builds a node's or a pool's bundle when it is its turn, so that only one batch's are in memory.
func lazyBundle(entry types.Object) func() (*bundle.Bundle, error) {
	return func() (*bundle.Bundle, error) {
		builders <- struct{}{}
		defer func() { <-builders }()
		b, err := unpackBundle(childString(entry, "bundle").ValueString())
		if err == nil && b.Fingerprint() != childString(entry, "fingerprint").ValueString() {
			err = errors.New("its files do not have its fingerprint")
		}
		if err != nil {
			return nil, fmt.Errorf("its bundle in cluster is damaged (%w); give the module's rollout output unchanged", err)
		}
		return b, nil
	}
}

func unpackBundle(packed string) (*bundle.Bundle, error) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return nil, errors.New("it is not from base64gzip")
	}
	text, err := io.ReadAll(io.LimitReader(unzipped, maxPackedBundle))
	ctx, arguments := context.Background(), objectType(merge(partsAttributes(), bundleArguments()))
	var raw tftypes.Value
	if err == nil {
		raw, err = tftypes.ValueFromJSONWithOpts(text, arguments.TerraformType(ctx), tftypes.ValueFromJSONOpts{})
	}
	if err != nil { // its text could quote a key
		return nil, errors.New("it is not the JSON of a bundle's arguments")
	}
	var in bundleInputs
	if err := readObject(ctx, arguments, raw, &in); err != nil {
		return nil, err
	}
	request := in.request()
	request.FilesOnly = true
	return bundle.Build(request)
}
