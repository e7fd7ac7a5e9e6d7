package bare

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

// keyPair is a certificate with its key.
type keyPair struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// writeKeys makes a bare cluster's two CAs and the certificates that they sign. The CAs' keys aren't kept.
func writeKeys(dir string) error {
	ca, err := issue(dir, "ca", pkix.Name{CommonName: "deck"}, nil)
	if err != nil {
		return err
	}
	etcdCA, err := issue(dir, "etcd-ca", pkix.Name{CommonName: "deck etcd"}, nil)
	if err != nil {
		return err
	}
	for _, leaf := range []struct {
		name    string
		subject pkix.Name
		signer  *keyPair
	}{
		{"server", pkix.Name{CommonName: apiServer}, ca},
		{"admin", pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}}, ca},
		{"etcd", pkix.Name{CommonName: etcd}, etcdCA},
	} {
		pair, err := issue(dir, leaf.name, leaf.subject, leaf.signer)
		if err != nil {
			return err
		}
		key, err := keyutil.MarshalPrivateKeyToPEM(pair.key)
		if err != nil {
			return err
		}
		if err := home.WriteFile(filepath.Join(dir, leaf.name+".key"), key, 0o600); err != nil {
			return err
		}
	}
	accounts, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return home.WriteFile(filepath.Join(dir, "accounts.key"), accounts, 0o600)
}

// issue makes a key and writes its certificate to NAME.crt. With no signer, it makes a CA.
func issue(dir, name string, subject pkix.Name, signer *keyPair) (*keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate := &x509.Certificate{
		Subject: subject, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0), BasicConstraintsValid: true,
	}
	pair := &keyPair{certificate, key}
	if signer == nil {
		signer = pair
		certificate.IsCA = true
		certificate.KeyUsage = x509.KeyUsageCertSign
	} else {
		certificate.KeyUsage = x509.KeyUsageDigitalSignature
		certificate.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
		certificate.IPAddresses = []net.IP{net.ParseIP(driver.Loopback)}
		certificate.DNSNames = []string{"localhost"}
	}
	der, err := x509.CreateCertificate(rand.Reader, certificate, signer.certificate, key.Public(), signer.key)
	if err != nil {
		return nil, err
	}
	encoded := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return pair, home.WriteFile(filepath.Join(dir, name+".crt"), encoded, 0o600)
}
