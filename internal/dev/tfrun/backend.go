package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/k8spki/terraform-provider-k8spki/internal/dev/tfrun"
)

// useRemoteState gives a workspace an http backend on loopback. Terraform uploads to a
// remote backend every 20 seconds, whereas it rewrites a local file after every instance.
func useRemoteState(w *tfrun.Workspace) (stop func(), err error) {
	path := filepath.Join(w.Dir, "remote.tfstate")
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet {
			http.ServeFile(out, request, path)
			return
		}
		state, err := io.ReadAll(request.Body)
		if err != nil || os.WriteFile(path, state, 0o600) != nil {
			out.WriteHeader(http.StatusInternalServerError)
		}
	}))
	return server.Close, w.Write("backend.tf", fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n  }\n}\n", server.URL))
}
