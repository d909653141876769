package bundle

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/k8spki/terraform-provider-k8spki/internal/input"
	"github.com/k8spki/terraform-provider-k8spki/internal/layout"
	"github.com/k8spki/terraform-provider-k8spki/internal/profile"
	"github.com/k8spki/terraform-provider-k8spki/internal/userdata"
)

// maxExtraFiles bounds the search for clashing paths, which is quadratic.
const maxExtraFiles = 1000

// settings are the parts of a Request that hold no PKI.
type settings struct {
	role     layout.Role
	layout   layout.Layout
	format   userdata.Format
	platform userdata.Platform
	extras   []userdata.File
}

// Precheck reports the faults that show before the certificates are known. Values that
// are not known yet are empty; the keys of the maps count all the same.
func (r Request) Precheck() error {
	s, err := r.settings()
	if err != nil {
		return err
	}
	if err := r.Parts.Precheck(); err != nil {
		return err
	}
	for _, ca := range s.layout.CAs {
		if _, given := r.CAKeys[string(ca.Name)]; given {
			if err := checkKeyHolder(ca, s.role); err != nil {
				return err
			}
		}
	}
	role := s.role
	if r.Role == "" {
		role = ""
	}
	files, err := addExtras(r.placeholders(s.layout, role), s.extras)
	if err != nil {
		return err
	}
	_, err = r.render(s, files, &Material{})
	return err
}

// Paths lists the paths of the files that Build would return. It reads no certificate or key, so
// any text may stand for one that is not known yet.
func (r Request) Paths() ([]string, error) {
	s, err := r.settings()
	if err == nil {
		err = errors.Join(r.checkNames(), s.checkNamed())
	}
	if err != nil {
		return nil, err
	}
	files, err := addExtras(r.placeholders(s.layout, s.role), s.extras)
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return paths, err
}

// placeholders are the files that the request is sure to have, without their contents. Without a
// role, none of the CAs' are sure.
func (r Request) placeholders(places layout.Layout, role layout.Role) []File {
	var sure []layout.File
	for _, ca := range places.CAs {
		if !slices.Contains(ca.Roles, role) {
			continue
		}
		sure = append(sure, ca.Cert)
		if _, hasKey := r.CAKeys[string(ca.Name)]; hasKey {
			if sure = append(sure, ca.Key); ca.Name == profile.ClusterCA {
				sure = append(sure, places.SigningCert)
			}
		}
	}
	if r.ServiceAccountKey != "" {
		sure = append(sure, places.AccountKey, places.AccountPublicKeys)
	}
	slotOf := func(name string, kind profile.Kind) (layout.Slot, bool) {
		row, _ := profile.Lookup(name, kind) // Build reports a name that is no profile
		return places.Slot(row.Name)
	}
	for _, given := range r.Certificates {
		if slot, placed := slotOf(given.Profile, profile.Leaf); placed {
			sure = append(sure, slot.File, slot.Key)
		}
	}
	for _, given := range r.Kubeconfigs {
		if slot, placed := slotOf(given.Profile, profile.Kubeconfig); placed {
			sure = append(sure, slot.File)
		}
	}
	var files []File
	for _, place := range sure {
		files = append(files, withCopies(place, "")...)
	}
	return files
}

// checkNamed is a separate step, because settings cannot tell a missing name from one that is not known yet.
func (s settings) checkNamed() error {
	if s.layout.Naming.EtcdFilesByNode && s.role != layout.Worker && s.layout.Node == "" {
		return input.Blame("node_name", "%s's layout names etcd's files after the node; give its name in the inventory", s.layout.Name)
	}
	return nil
}

func (r Request) places() (layout.Layout, error) {
	node := layout.Node{Name: input.Trim(r.NodeName), ControlPlanes: input.Set(r.ControlPlaneNames)}
	places, err := layout.Lookup(r.Layout, node)
	if err != nil {
		return places, input.Blame("layout", "%w", err)
	}
	for i, name := range append([]string{node.Name}, node.ControlPlanes...) {
		argument := []string{"node_name", "control_plane_names"}[min(i, 1)]
		switch {
		case name == "":
		case !places.Naming.EtcdFilesByNode:
			return places, input.Blame(argument, "%s's layout names no file after a node; remove it, or correct the layout", places.Name)
		case !input.IsSubdomain(strings.ReplaceAll(strings.ToLower(name), "_", "-")):
			return places, input.Blame(argument, "%s is not the name of a host; give the name in the installer's inventory", input.Quote(name))
		}
	}
	return places, nil
}

func (r Request) settings() (s settings, err error) {
	s.role = layout.Role(strings.ToLower(cmp.Or(input.Trim(r.Role), string(layout.ControlPlane))))
	if roles := []layout.Role{layout.ControlPlane, layout.Worker, layout.EtcdNode}; !slices.Contains(roles, s.role) {
		return s, input.Blame("role", "%s is not a role; use one of %s", input.Quote(r.Role), input.List(roles))
	}
	if s.layout, err = r.places(); err != nil {
		return s, err
	}
	if s.format, err = userdata.ParseFormat(cmp.Or(r.Format, string(userdata.CloudInit))); err != nil {
		return s, input.Blame("format", "%w", err)
	}
	if r.Platform != "" {
		if s.platform, err = userdata.LookupPlatform(r.Platform); err != nil {
			return s, input.Blame("platform", "%w", err)
		}
	}
	s.extras, err = r.extras()
	return s, err
}

func (r Request) extras() ([]userdata.File, error) {
	if len(r.ExtraFiles) > maxExtraFiles {
		return nil, input.Blame("extra_files", "there are %d files, over the limit of %d; have the node download an archive", len(r.ExtraFiles), maxExtraFiles)
	}
	var files []userdata.File
	for _, path := range slices.Sorted(maps.Keys(r.ExtraFiles)) {
		file := userdata.File{Path: path, Content: r.ExtraFiles[path], Mode: layout.PublicMode}
		if err := userdata.CheckPath(path); err != nil {
			return nil, input.Blame("extra_files", "%w", err)
		}
		if len(file.Content) > userdata.MaxInput {
			return nil, input.Blame("extra_files", "%q has %d bytes, over the limit of 1 MiB; have the node download it", path, len(file.Content))
		}
		if text := r.FileModes[path]; text != "" {
			mode, err := strconv.ParseUint(input.Trim(text), 8, 32)
			if err != nil || mode > uint64(fs.ModePerm) {
				return nil, input.Blame("file_modes", "%s is not a mode for %q; write octal digits from \"0000\" to \"0777\", such as \"0600\"", input.Quote(text), path)
			}
			file.Mode = fs.FileMode(mode)
		} else if holdsSecret(file.Content) {
			file.Mode = layout.SecretMode
		}
		files = append(files, file)
	}
	for _, path := range slices.Sorted(maps.Keys(r.FileModes)) {
		if _, found := r.ExtraFiles[path]; !found {
			return nil, input.Blame("file_modes", "%s is not a path in extra_files; add the file, or remove its mode", input.Quote(path))
		}
	}
	return files, nil
}
