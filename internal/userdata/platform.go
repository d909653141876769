package userdata

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strings"
	"sync"

	// Not compress/gzip, whose output may change with the Go release. go.mod pins this one.
	"github.com/klauspost/compress/gzip"
)

// gzipUse is what a platform does with gzipped user-data.
type gzipUse int

const (
	// gzipBinary platforms take any bytes through a base64 argument.
	gzipBinary gzipUse = iota
	// gzipLastResort is gzipBinary, used only when plain text does not fit.
	gzipLastResort
	// gzipAsText platforms take text, but their cloud-init decodes base64 and then unpacks it.
	gzipAsText
	// gzipOnRequest platforms take text, and base64 only when the user says so beside it.
	gzipOnRequest
	gzipNever
)

// Platform is a cloud's rules for user-data.
type Platform struct {
	Name  string
	Limit int
	// countsBase64 marks a limit that applies after base64 encoding.
	countsBase64 bool
	gzip         gzipUse
}

// Platforms lists the clouds. A new one is a new row.
func Platforms() []Platform {
	return []Platform{
		{Name: "aws", Limit: 16384, gzip: gzipBinary},
		{Name: "azure", Limit: 65535, gzip: gzipBinary},
		{Name: "gcp", Limit: 262144, gzip: gzipOnRequest},
		// Neutron 2025.1's metadata service is reported to break gzipped user-data (bug 2120723).
		{Name: "openstack", Limit: 65535, countsBase64: true, gzip: gzipLastResort},
		{Name: "hetzner", Limit: 32768, gzip: gzipAsText},
		{Name: "digitalocean", Limit: 65536, gzip: gzipNever},
	}
}

// LookupPlatform finds a platform by its name.
func LookupPlatform(name string) (Platform, error) {
	var names []string
	for _, platform := range Platforms() {
		if strings.EqualFold(platform.Name, strings.TrimSpace(name)) {
			return platform, nil
		}
		names = append(names, platform.Name)
	}
	return Platform{}, fmt.Errorf("%.24q is not a platform; use one of %s, or leave it out for no size check", name, strings.Join(names, ", "))
}

// SizeError says that user-data does not fit its platform.
type SizeError struct {
	Platform string
	Size     int
	Limit    int
}

func (e SizeError) Error() string {
	return fmt.Sprintf("the user-data has %d bytes, %d over the limit of %d on %s", e.Size, e.Size-e.Limit, e.Limit, e.Platform)
}

func (p Platform) size(payload string) int {
	if p.countsBase64 {
		return base64.StdEncoding.EncodedLen(len(payload))
	}
	return len(payload)
}

func (p Platform) fits(payload string) bool { return p.Limit == 0 || p.size(payload) <= p.Limit }

func (p Platform) encode(format Format, document string) (Result, error) {
	// text and binary go into the two results; sent is the one that the platform receives.
	text, binary, sent := document, document, document
	switch {
	case format == Ignition:
		if !p.fits(document) {
			text = wrapIgnition(document)
			binary, sent = text, text
		}
	case p.gzip == gzipNever, p.gzip == gzipLastResort && p.fits(document):
	case p.gzip == gzipOnRequest:
		binary = compress(document)
	case p.gzip == gzipAsText:
		if binary = compress(document); !p.fits(document) {
			text = toBase64(binary)
			sent = text
		}
	default:
		binary = compress(document)
		sent = binary
	}
	if !p.fits(sent) {
		return Result{}, SizeError{Platform: p.Name, Size: p.size(sent), Limit: p.Limit}
	}
	return Result{Text: text, Base64: toBase64(binary), Size: p.size(sent)}, nil
}

func toBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// A compressor holds about 1 MiB of tables, which would otherwise be allocated per node.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestCompression) // fails only for an invalid level
	return writer
}}

// compress gzips text, with no name and no time in the header.
func compress(text string) string {
	var packed bytes.Buffer
	writer, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&packed)
	_, _ = writer.Write([]byte(text)) // a bytes.Buffer does not fail
	_ = writer.Close()
	return packed.String()
}
