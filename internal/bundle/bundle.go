// Package bundle checks that the parts of a node's PKI fit together, and puts each where
// package layout says.
//
// Parts.Read parses and cross-checks the parts; Build does that and also checks them
// against a kind of node, and returns its files and what can be derived from them.
// Nothing here makes a key or depends on the time. Errors are input.Errors.
package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/pki"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// Request describes one node. Empty strings stand for the defaults.
type Request struct {
	Parts
	Role, Format, Platform string
	// Layout names the installer. Some name files after NodeName and ControlPlaneNames.
	Layout, NodeName  string
	ControlPlaneNames []string
	BaseConfig        string
	// ExtraFiles maps paths to contents, and FileModes some of those paths to octal modes.
	ExtraFiles, FileModes map[string]string
	// KeysOnNode says that a rollout adds the node's credentials, so that the bundle is complete without them.
	// It then has no user-data.
	KeysOnNode bool
	// FilesOnly leaves the user-data out, for a rollout, which delivers the files themselves.
	FilesOnly bool
}

// Bundle is one node's files.
type Bundle struct {
	// Files are sorted by path.
	Files    []File
	UserData userdata.Result
	// Role and Layout are the node's, and Material is what its files were made from.
	Role     layout.Role
	Layout   layout.Layout
	Material *Material
	// CAHashes pin each trusted cluster CA for `kubeadm join`.
	CAHashes              []string
	IgnorePreflightErrors []string
	Warnings              []string

	extras []userdata.File
}

// File is a file, and what the bundle knows about it.
type File struct {
	userdata.File
	// Flags are the command-line flags that name it.
	Flags []layout.Flag
	// Certs are the certificates in it that count towards the bundle's expiry.
	Certs pki.Certificates
}

// Build checks a request and lays it out.
func Build(request Request) (*Bundle, error) {
	settings, err := request.settings()
	if err != nil {
		return nil, err
	}
	if err := settings.checkNamed(); err != nil {
		return nil, err
	}
	material, err := request.readInto(settings.layout)
	if err != nil {
		return nil, err
	}
	if err := material.checkNode(settings.role); err != nil {
		return nil, err
	}
	if !request.KeysOnNode {
		if err := material.checkComplete(settings.role); err != nil {
			return nil, err
		}
	}
	files, err := material.layOut(settings.role, settings.extras)
	if err != nil {
		return nil, err
	}
	bundle := &Bundle{
		Files:                 files,
		Role:                  settings.role,
		Layout:                settings.layout,
		Material:              material,
		IgnorePreflightErrors: material.preflightErrors(files, settings.role),
		Warnings:              material.Warnings,
		extras:                settings.extras,
	}
	if settings.role != layout.EtcdNode {
		for _, ca := range material.CAs[profile.ClusterCA].Certs {
			bundle.CAHashes = append(bundle.CAHashes, pki.DiscoveryHash(ca))
		}
	}
	if request.KeysOnNode || request.FilesOnly {
		return bundle, nil
	}
	if bundle.UserData, err = request.render(settings, files, material); err != nil {
		return nil, err
	}
	return bundle, nil
}

// OwnUserData has the user's base configuration and extra files, and nothing of the cluster.
func (r Request) OwnUserData() (userdata.Result, error) {
	s, err := r.settings()
	if err != nil {
		return userdata.Result{}, err
	}
	files, err := addExtras(nil, s.extras)
	if err != nil {
		return userdata.Result{}, err
	}
	return r.render(s, files, &Material{})
}

// Trusting is a pool's bundle with other cluster CAs, and without user-data.
func (b *Bundle) Trusting(cas pki.Certificates) (*Bundle, error) {
	material := *b.Material
	material.CAs, material.Credentials = map[profile.CAName]pki.Pair{profile.ClusterCA: {Certs: cas}}, slices.Clone(material.Credentials)
	for i, credential := range material.Credentials {
		if credential.Config != nil {
			config := *credential.Config
			config.Trusted, material.Credentials[i].Config = cas, &config
		}
	}
	files, err := material.layOut(b.Role, b.extras)
	return &Bundle{Files: files, Role: b.Role, Layout: b.Layout, Material: &material, extras: b.extras}, err
}

func (r Request) render(s settings, files []File, m *Material) (userdata.Result, error) {
	result, err := userdata.Render(userdata.Request{Files: plain(files), Format: s.format, Platform: s.platform, Base: r.BaseConfig})
	if errors.As(err, &userdata.SizeError{}) {
		return result, input.Blame("platform", "%w; to make it fit, %s", err, m.remedies(r))
	}
	if err != nil {
		return result, input.Blame("base_config", "%w", err)
	}
	return result, nil
}

func plain(files []File) []userdata.File {
	list := make([]userdata.File, len(files))
	for i, file := range files {
		list[i] = file.File
	}
	return list
}

// Flags maps each component to its flags, and those to paths.
func (b *Bundle) Flags() map[string]map[string]string {
	flags := map[string]map[string]string{}
	for _, file := range b.Files {
		for _, flag := range file.Flags {
			component := string(flag.Component)
			if flags[component] == nil {
				flags[component] = map[string]string{}
			}
			flags[component][flag.Name] = file.Path
		}
	}
	return flags
}

// Fingerprint changes exactly when a file's path, mode, owner or content does.
func (b *Bundle) Fingerprint() string {
	hash := sha256.New()
	for _, file := range b.Files {
		_, _ = fmt.Fprintf(hash, "%d:%s %o %d:%s", len(file.Path), file.Path, uint32(file.Mode), len(file.Content), file.Content)
		if file.Owner != "" {
			_, _ = fmt.Fprintf(hash, " %s ", file.Owner)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// ExpiresAt is when the first certificate in the bundle expires.
func (b *Bundle) ExpiresAt() time.Time {
	var first time.Time
	for _, file := range b.Files {
		for _, cert := range file.Certs {
			if first.IsZero() || cert.NotAfter.Before(first) {
				first = cert.NotAfter
			}
		}
	}
	return first
}

// LeftToInstaller lists the credentials that the node may hold and the bundle lacks.
func (b *Bundle) LeftToInstaller() []layout.Slot {
	return slices.DeleteFunc(slices.Clone(b.Layout.Slots), func(slot layout.Slot) bool {
		_, given := b.Material.Credential(slot.Profile)
		return given || !slices.Contains(slot.Roles, b.Role) || b.Material.runsNoEtcd(slot, b.Role)
	})
}
