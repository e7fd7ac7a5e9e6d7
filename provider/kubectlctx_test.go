package provider

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestAContextSignsInByOIDCAndKeepsTheRefreshedToken(t *testing.T) {
	fresh := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 9999999999}`)) + ".signature"
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"token_endpoint": "https://%s/token"}`, r.Host)
		case r.URL.Path == "/token":
			fmt.Fprintf(w, `{"access_token": "unused", "id_token": %q, "refresh_token": "second"}`, fresh)
		case r.Header.Get("Authorization") != "Bearer "+fresh:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	file := filepath.Join(t.TempDir(), "kubeconfig")
	t.Setenv("KUBECONFIG", file)
	must(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Contexts: map[string]*clientcmdapi.Context{"work": {Cluster: "work", AuthInfo: "me"}},
		Clusters: map[string]*clientcmdapi.Cluster{"work": {Server: server.URL, CertificateAuthorityData: authority}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"me": {AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"client-id": "deck", "refresh-token": "first", "idp-issuer-url": server.URL,
			"idp-certificate-authority-data": base64.StdEncoding.EncodeToString(authority),
		}}}},
	}, file))

	p, err := New(nil, Options{Context: "work"})
	must(t, err)
	_, err = p.Connect(t.Context())
	must(t, err)
	stored, err := clientcmd.LoadFromFile(file)
	must(t, err)
	if got := stored.AuthInfos["me"].AuthProvider.Config["refresh-token"]; got != "second" {
		t.Errorf("the kubeconfig has the refresh token %q", got)
	}
}
