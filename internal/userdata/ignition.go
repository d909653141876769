package userdata

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ignitionVersion is the spec that Flatcar and Fedora CoreOS have both long supported.
const ignitionVersion = "3.3.0"

type ignitionFile struct {
	Path      string `json:"path"`
	Mode      uint32 `json:"mode"`
	Overwrite bool   `json:"overwrite"`
	Contents  struct {
		Source string `json:"source"`
	} `json:"contents"`
}

// jsonObject keeps whatever it is not asked about as the user wrote it.
type jsonObject map[string]json.RawMessage

// ignitionBase is the part of a user's config that matters to the merge.
type ignitionBase struct {
	Ignition struct {
		Version string
		Config  struct{ Replace struct{ Source string } }
	}
	Storage struct{ Files, Links, Directories []ignitionEntry }
}

type ignitionEntry struct {
	Path string
	// Mode is read only to refuse text, on which Ignition would stop the boot.
	Mode int
}

func ignition(base string, files []File) (string, error) {
	if base == "" {
		base = `{"ignition":{"version":"` + ignitionVersion + `"}}`
	}
	var (
		known   ignitionBase
		config  jsonObject
		storage struct{ Storage jsonObject }
		entries struct {
			Storage struct{ Files []json.RawMessage }
		}
	)
	text := []byte(base)
	if err := cmp.Or(json.Unmarshal(text, &known), json.Unmarshal(text, &config), json.Unmarshal(text, &storage), json.Unmarshal(text, &entries)); err != nil {
		return "", explainJSON(base, err)
	}
	if err := known.check(files); err != nil {
		return "", err
	}
	list := entries.Storage.Files
	for _, file := range files {
		entry := ignitionFile{Path: file.Path, Mode: uint32(file.Mode), Overwrite: true}
		entry.Contents.Source = dataURL(file.Content)
		list = append(list, toJSON(entry))
	}
	if storage.Storage == nil {
		storage.Storage = jsonObject{}
	}
	storage.Storage["files"] = toJSON(list)
	config["storage"] = toJSON(storage.Storage)
	return string(toJSON(config)), nil
}

// explainJSON withholds the decoder's message, which can quote a secret.
func explainJSON(base string, err error) error {
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && strings.HasSuffix(strings.ToLower(mistyped.Field), ".mode") {
		return errors.New(`a mode in the configuration is not a whole number, and Ignition would stop the boot; write it in decimal, such as 420, or parseint("0644", 8)`)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && strings.HasPrefix(strings.TrimSpace(base), "{") {
		line := 1 + strings.Count(base[:max(0, syntax.Offset-1)], "\n")
		return fmt.Errorf("the configuration is not valid JSON (line %d), which has no comments and no comma before a closing bracket; correct it, or write it with jsonencode", line)
	}
	return errors.New("the configuration is not an Ignition config in JSON; translate Butane YAML with `butane` first, or set the format that it is in")
}

func (b ignitionBase) check(files []File) error {
	if !strings.HasPrefix(b.Ignition.Version, "3.") {
		return fmt.Errorf("the configuration's ignition.version is %.16q; give a config of spec 3, such as %q", b.Ignition.Version, ignitionVersion)
	}
	if b.Ignition.Config.Replace.Source != "" {
		return errors.New("the configuration replaces itself with another, so Ignition would drop the bundle's files; use ignition.config.merge")
	}
	for _, entry := range append(b.Storage.Files, b.Storage.Links...) {
		if err := checkClash(files, entry.Path); err != nil {
			return err
		}
	}
	for _, directory := range b.Storage.Directories {
		// A directory may hold the bundle's files, but not be one of them.
		if file, found := Clash(files, directory.Path); found && !strings.HasPrefix(file.Path, strings.TrimRight(directory.Path, "/")+"/") {
			return checkClash(files, directory.Path)
		}
	}
	return nil
}

// dataURL percent-encodes content (RFC 2397). Unlike base64, that keeps the repeats that gzip finds.
func dataURL(content string) string {
	url := []byte("data:,")
	for _, b := range []byte(content) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte("-_.~/=:", b) >= 0 {
			url = append(url, b)
		} else {
			url = fmt.Appendf(url, "%%%02X", b)
		}
	}
	return string(url)
}

// wrapIgnition returns a config that replaces itself with the gzipped document, since
// Ignition does not unpack user-data that is gzipped as a whole.
func wrapIgnition(document string) string {
	return fmt.Sprintf(`{"ignition":{"config":{"replace":{"compression":"gzip","source":"data:;base64,%s"}},"version":"%s"}}`,
		toBase64(compress(document)), ignitionVersion)
}

func toJSON[T ignitionFile | jsonObject | []json.RawMessage](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these types hold only strings, numbers and JSON that has been parsed
	return bytes.TrimSpace(text.Bytes())
}
