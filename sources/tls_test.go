package sources

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/getdeck/deck/internal/testenv"
)

func pemFile(name, kind string, der []byte) string {
	return "-- " + name + " --\n" + string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// clientIdentity returns a pool that trusts a new client certificate, and that certificate and its key as files.
func clientIdentity(t *testing.T) (*x509.CertPool, string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(certificate)
	return pool, pemFile("client.crt", "CERTIFICATE", der) + pemFile("client.key", "PRIVATE KEY", key)
}

func TestTLSFlagsOfHelmArgs(t *testing.T) {
	charts := testenv.Serve(t, "")
	charts.Publish(t, chartOf("", "web", "1.0.0", ""))
	serveTLS := func(config *tls.Config) *httptest.Server {
		server := httptest.NewUnstartedServer(http.FileServer(http.Dir(charts.Dir)))
		server.TLS = config
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		t.Cleanup(server.Close)
		return server
	}
	clients, files := clientIdentity(t)
	anyClient := serveTLS(nil)
	// Up to TLS 1.2, a client hears of a refusal within the handshake, so the error is always the same.
	knownClients := serveTLS(&tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients, MaxVersion: tls.VersionTLS12})
	files += pemFile("ca.crt", "CERTIFICATE", anyClient.Certificate().Raw)

	const loaded, identity = "web@1.0.0", ", --cert-file, client.crt, --key-file, client.key"
	for _, test := range []struct {
		server     *httptest.Server
		args, want string
	}{
		{anyClient, "", "failed to verify certificate"},
		{anyClient, "--ca-file, ca.crt", loaded},
		{anyClient, "--ca-file, client.crt", "failed to verify certificate"},
		{anyClient, "--ca-file, client.key", "the CA file holds no PEM certificate"},
		{anyClient, "--ca-file, none.crt", "none.crt doesn't exist"},
		{anyClient, "--insecure-skip-tls-verify", loaded},
		{knownClients, "--ca-file, ca.crt", "remote error: tls"},
		{knownClients, "--ca-file, ca.crt" + identity, loaded},
		{knownClients, "--insecure-skip-tls-verify" + identity, loaded},
		{knownClients, "--ca-file, ca.crt, --cert-file, client.crt", "the client certificate can't be used"},
	} {
		t.Run(test.args, func(t *testing.T) {
			source := "{type: helm, ref: " + test.server.URL + "/charts, chart: web, helmArgs: [" + test.args + "]}"
			contains(t, summary(t, local(t, deckOf(source)+files), Options{}), test.want)
		})
	}
}
