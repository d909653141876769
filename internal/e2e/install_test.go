package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/acctest"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/install"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// newcomer is someone with a fresh clone and an empty home directory.
type newcomer struct {
	url, clone, home string
	// module is the module's source, as the README or the guide to installing has them write it.
	module string
	// command is the program k8spki.
	command string
	env     []string
}

// arrive commits the working tree to a scratch repository, and clones that by its URL.
func arrive(t *testing.T) newcomer {
	t.Helper()
	dir := t.TempDir()
	n := newcomer{url: "file://" + dir + "/origin.git", clone: dir + "/clone", home: t.TempDir()}
	n.module, n.command = n.clone+"/examples/modules/cluster", n.home+"/.local/bin/k8spki"
	// Go keeps its settings and its caches, which spares the downloads.
	for _, name := range []string{"GOENV", "GOCACHE", "GOMODCACHE", "GOPATH"} {
		n.env = append(n.env, name+"="+strings.TrimSpace(shell(t, dir, nil, "go env "+name)))
	}
	n.env = append(n.env, emptyHome(n.home)...)
	shell(t, dir, append(n.env, "TREE="+checkout.Path(), "URL="+n.url), `
		git init -q --bare origin.git
		git --git-dir=origin.git --work-tree="$TREE" add --all
		git --git-dir=origin.git --work-tree="$TREE" -c user.name=test -c user.email=test@example.com commit -q -m test
		git clone -q "$URL" clone`)
	return n
}

// emptyHome leaves an engine no CLI configuration, and no providers but those in home.
func emptyHome(home string) []string {
	return []string{"HOME=" + home, "TF_CLI_CONFIG_FILE=", "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "XDG_DATA_DIRS=" + home, "GOBIN=", "CHECKPOINT_DISABLE=1"}
}

func runsTheModule(t *testing.T, c *acctest.Case, home, source string) {
	t.Helper()
	c.Env = append(c.Env, emptyHome(home)...)
	c.Config(cluster(arguments{"source": acctest.Quote(source)}))
	c.Apply()
	fixture.Says(t, c.Module().UserData["cp-1"], pkiDir+"apiserver.crt")
}

func TestInstallingAReleaseOrAClone(t *testing.T) {
	t.Parallel()
	n := arrive(t)
	each := func(name string, test func(*testing.T, tfrun.Engine)) {
		for _, engine := range acctest.Engines() {
			t.Run(name+"/"+string(engine), func(t *testing.T) { test(t, engine) })
		}
	}

	shell(t, n.clone, n.env, "make install")
	fixture.Says(t, shell(t, n.home, n.env, ".local/bin/k8spki --version"), "k8spki version 0.0.1")
	git := "git::" + n.url + "//examples/modules/cluster"
	t.Run("make install", func(t *testing.T) { runsTheModule(t, acctest.Installed(t, tfrun.OpenTofu), n.home, git) })
	t.Run("the README from a clone", func(t *testing.T) { n.followsTheREADME(t, tfrun.Terraform) })

	each("make vendor", func(t *testing.T, engine tfrun.Engine) {
		c := acctest.Installed(t, engine)
		shell(t, n.clone, append(n.env, "TO="+c.Dir), `make vendor DIR="$TO"`)
		runsTheModule(t, c, t.TempDir(), git)
		lock := captures(`(?m)^terraform (providers lock .*)`, text("docs/guides/installing.md"))[0]
		fixture.Says(t, c.Must(strings.Fields(lock)...), "linux_amd64")
	})

	other := downloads(t, n.releases(t))
	t.Run("an archive", func(t *testing.T) { runsTheModule(t, acctest.Installed(t, tfrun.Terraform), other.home, other.module) })
	t.Run("the README from an archive", func(t *testing.T) { other.followsTheREADME(t, tfrun.OpenTofu) })
}

// downloads is someone who has only a release's archive, and installs it as the guide says.
func downloads(t *testing.T, archive string) newcomer {
	t.Helper()
	n := newcomer{home: t.TempDir(), module: archive + "//modules/cluster", command: filepath.Dir(archive) + "/unpacked/k8spki"}
	for _, s := range snippets("docs/guides/installing.md") {
		if s.heading == "From an archive" {
			shell(t, filepath.Dir(archive), emptyHome(n.home), s.text)
		}
	}
	return n
}

// releases runs goreleaser, checks the assets, and returns a copy of the archive, unpacked beside it too. It
// builds this platform alone, because each other one takes minutes to compile.
func (n newcomer) releases(t *testing.T) string {
	t.Helper()
	path := filepath.Join(n.clone, ".goreleaser.yml")
	config := string(fixture.Must(os.ReadFile(path)))
	fixture.Says(t, config, "goos: [linux, darwin, windows] goarch: [amd64, arm64]")
	config = regexp.MustCompile(`goos: .*\n *goarch: .*`).ReplaceAllString(config, fmt.Sprintf("targets: [%s_%s]", runtime.GOOS, runtime.GOARCH))
	fixture.OK(t, os.WriteFile(path, []byte(config), 0o600))
	shell(t, n.clone, append(n.env, "PATH="+filepath.Dir(fixture.Program(t, "goreleaser"))+":"+os.Getenv("PATH")), "make snapshot")

	const stem = "terraform-provider-k8spki_0.0.1_"
	asset := func(name string) []byte { return fixture.Must(os.ReadFile(filepath.Join(n.clone, "dist", stem+name))) }
	archive := install.Platform + ".zip"
	fixture.Equal(t, "SHA256SUMS", string(asset("SHA256SUMS")),
		fmt.Sprintf("%x  %s\n%x  %s\n", sha256.Sum256(asset(archive)), stem+archive, sha256.Sum256(asset("manifest.json")), stem+"manifest.json"))
	fixture.Says(t, string(asset("manifest.json")), `"protocol_versions": ["6.0"]`)

	download := filepath.Join(t.TempDir(), stem+archive)
	fixture.OK(t, os.WriteFile(download, asset(archive), 0o600))

	unpacked := filepath.Join(filepath.Dir(download), "unpacked")
	fixture.OK(t, os.CopyFS(unpacked, fixture.Must(zip.NewReader(bytes.NewReader(asset(archive)), int64(len(asset(archive)))))))
	fixture.Says(t, shell(t, unpacked, nil, "./k8spki --version"), "k8spki version 0.0.1")
	return download
}
