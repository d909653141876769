// Package acctest runs the provider under real Terraform and OpenTofu, with a clock that
// the test controls. The provider is served from the test's own process.
//
// Start with Each, Either or New, give the Case a configuration, and call Apply or Plan.
package acctest

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/checkout"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/fixture"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
	"github.com/k8spki/terraform-provider-k8spki/internal/dev/toolbox"
	"github.com/k8spki/terraform-provider-k8spki/internal/provider"
)

// Clock stands still until it is moved.
type Clock struct{ unix atomic.Int64 }

// Now is the clock's time.
func (c *Clock) Now() time.Time { return time.Unix(c.unix.Load(), 0).UTC() }

// Set moves the clock to a time.
func (c *Clock) Set(at time.Time) { c.unix.Store(at.Unix()) }

// Advance moves the clock by a duration.
func (c *Clock) Advance(by time.Duration) { c.Set(c.Now().Add(by)) }

// Case is one working directory under one engine.
type Case struct {
	*tfrun.Workspace
	// Clock starts at the real time.
	Clock Clock
	// KeepsBackend stops Init from adding a remote backend. Set it before the first Init to keep the state in a local file.
	KeepsBackend bool

	t *testing.T
	// installed is what the last `init` was for.
	installed string
}

// Engines lists those that the provider supports.
func Engines() []tfrun.Engine { return []tfrun.Engine{tfrun.Terraform, tfrun.OpenTofu} }

// Each runs a test under both engines, with the named hashicorp providers at hand.
func Each(t *testing.T, test func(*testing.T, *Case), providers ...string) {
	t.Helper()
	under(t, Engines(), test, providers)
}

// AtLeast lists the given engine, or both under `make test-engines`.
func AtLeast(engine tfrun.Engine) []tfrun.Engine {
	if os.Getenv("K8SPKI_BOTH_ENGINES") != "" {
		return Engines()
	}
	return []tfrun.Engine{engine}
}

// EnginesFor picks one engine by a hash of the test's name, so that each runs about half of the tests.
// Under `make test-engines` it lists both.
func EnginesFor(name string) []tfrun.Engine {
	return AtLeast(Engines()[crc32.ChecksumIEEE([]byte(name))%2])
}

// Either is Each, but only under the engines that EnginesFor picks for the test.
func Either(t *testing.T, test func(*testing.T, *Case), providers ...string) {
	t.Helper()
	under(t, EnginesFor(t.Name()), test, providers)
}

// EachWithOldest also runs a test under the oldest Terraform that is supported.
func EachWithOldest(t *testing.T, test func(*testing.T, *Case), providers ...string) {
	t.Helper()
	under(t, append(Engines(), tfrun.OldestTerraform), test, providers)
}

func under(t *testing.T, engines []tfrun.Engine, test func(*testing.T, *Case), providers []string) {
	t.Helper()
	t.Parallel()
	for _, engine := range engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, engine, providers...))
		})
	}
}

// New starts a case with the provider served from this process.
func New(t *testing.T, engine tfrun.Engine, providers ...string) *Case {
	t.Helper()
	var mirrors []string
	for _, name := range providers {
		mirrors = append(mirrors, fixture.Program(t, "terraform-provider-"+name))
	}
	c := Installed(t, engine, mirrors...)
	c.Clock.Set(time.Now())
	c.Serve(provider.Unlogged(provider.New("test", c.Clock.Now)))
	return c
}

// Installed starts a case that takes every provider, ours too, from filesystem mirrors.
func Installed(t *testing.T, engine tfrun.Engine, mirrors ...string) *Case {
	t.Helper()
	workspace, err := tfrun.New(engine, t.TempDir(), mirrors...)
	fixture.OK(t, err)
	return &Case{Workspace: workspace, t: t}
}

// Serve has the engine use a server in this process as our provider.
func (c *Case) Serve(ours tfprotov6.ProviderServer) {
	t := c.t
	ctx, stop := context.WithCancel(context.Background())
	started, stopped := make(chan *plugin.ReattachConfig, 1), make(chan struct{})
	go func() {
		_ = tf6server.Serve(provider.Address, func() tfprotov6.ProviderServer { return ours },
			tf6server.WithDebug(ctx, started, stopped), tf6server.WithGoPluginLogger(hclog.NewNullLogger()),
			tf6server.WithLoggingSink(t), tf6server.WithoutLogStderrOverride())
	}()
	server := <-started
	t.Cleanup(func() { stop(); <-stopped })
	var entries []string
	for _, host := range toolbox.Hosts() {
		entries = append(entries, fmt.Sprintf(`"%s/k8spki/k8spki": {"Protocol": "grpc", "ProtocolVersion": 6, "Pid": %d, "Test": true, "Addr": {"Network": %q, "String": %q}}`,
			host, server.Pid, server.Addr.Network(), server.Addr))
	}
	c.Env = append(c.Env, "TF_REATTACH_PROVIDERS={"+strings.Join(entries, ",")+"}")
}

var needsInit = regexp.MustCompile(`module "\w+"|"(tls|kubernetes)_`)

// Config replaces the configuration. In it, MODULE stands for the cluster module's source.
func (c *Case) Config(parts ...string) {
	c.t.Helper()
	text := strings.ReplaceAll(strings.Join(parts, "\n"), "MODULE", Quote(checkout.Module()))
	if !strings.Contains(text, "required_providers") {
		text = tfrun.Requirements + text
	}
	c.File("main.tf", text)
	if wanted := fmt.Sprint(needsInit.FindAllString(text, -1)); wanted != c.installed {
		c.Init()
		c.installed = wanted
	}
}

// Init runs `init`. A case that has no state yet gets a remote backend, with which an apply of the module is much quicker.
func (c *Case) Init(args ...string) string {
	c.t.Helper()
	if _, err := os.Stat(filepath.Join(c.Dir, StateFile)); err != nil && !c.KeepsBackend {
		stop, err := c.UseRemoteState()
		c.t.Cleanup(stop)
		fixture.OK(c.t, err)
	}
	c.KeepsBackend = true
	return c.Must(append([]string{"init"}, args...)...)
}

// File writes a file beside the configuration.
func (c *Case) File(name, content string) {
	c.t.Helper()
	fixture.OK(c.t, c.Write(name, content))
}

// Read returns a file of the working directory.
func (c *Case) Read(name string) string {
	c.t.Helper()
	text, err := os.ReadFile(filepath.Join(c.Dir, name))
	fixture.OK(c.t, err)
	return string(text)
}

// Variables sets the values of input variables.
func Variables[V any](c *Case, values map[string]V) {
	c.t.Helper()
	c.File("test.auto.tfvars.json", string(fixture.Must(json.Marshal(values))))
}

// Must runs a command that has to succeed.
func (c *Case) Must(args ...string) string {
	c.t.Helper()
	text, err := c.Run(c.t.Context(), args...)
	fixture.OK(c.t, err)
	return text
}

// Apply applies the configuration, and asserts that the next plan is empty.
func (c *Case) Apply(args ...string) string {
	c.t.Helper()
	text := c.Must(append([]string{"apply", "-auto-approve"}, args...)...)
	c.Settled()
	return text
}

// Settled asserts that a plan is empty, and returns what it printed.
func (c *Case) Settled(args ...string) string {
	c.t.Helper()
	return c.Must(append([]string{"plan", "-detailed-exitcode"}, args...)...)
}

// Refuses asserts that a plan fails, and says each of the phrases.
func (c *Case) Refuses(phrases ...string) string {
	c.t.Helper()
	return c.RefusesWith(nil, phrases...)
}

// RefusesWith is Refuses for a plan with options.
func (c *Case) RefusesWith(options []string, phrases ...string) string {
	c.t.Helper()
	text, err := c.Run(c.t.Context(), append([]string{"plan"}, options...)...)
	if err == nil {
		c.t.Fatalf("the plan succeeded, but should say %q:\n%s", phrases, text)
	}
	fixture.Says(c.t, text, phrases...)
	return text
}

// Quote writes text as an HCL string.
func Quote(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(string(fixture.Must(json.Marshal(text))))
}

// Output decodes a root output.
func Output[V any](c *Case, name string) V {
	c.t.Helper()
	value, err := tfrun.Output[V](c.Workspace, name)
	fixture.OK(c.t, err)
	return value
}
