package tfrun

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
)

// StateFile holds a workspace's state, whichever backend it has.
const StateFile = "terraform.tfstate"

// UseRemoteState gives a workspace that has no state yet an http backend on loopback, and needs an `init`.
// An engine uploads to a remote backend every 20 seconds, whereas it rewrites a local file after every instance.
func (w *Workspace) UseRemoteState() (stop func(), err error) {
	path := filepath.Join(w.Dir, StateFile)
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
