package provider

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/getdeck/deck/internal/home"
)

// keyPair is a certificate with its key.
type keyPair struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// writeKeys makes a bare cluster's two CAs and the certificates that they sign. The CAs' keys aren't kept.
func writeKeys(dir string) error {
	var problems error
	write := func(name string, data []byte, err error) {
		if err == nil {
			err = home.WriteFile(filepath.Join(dir, name), data, 0o600)
		}
		problems = errors.Join(problems, err)
	}
	issue := func(name string, subject pkix.Name, signer *keyPair) *keyPair {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if problems = errors.Join(problems, err); problems != nil {
			return nil
		}
		pair := &keyPair{key: key, certificate: &x509.Certificate{
			Subject: subject, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
			KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		}}
		if signer == nil {
			signer, pair.certificate.IsCA, pair.certificate.KeyUsage = pair, true, x509.KeyUsageCertSign
		} else {
			pair.certificate.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
			pair.certificate.IPAddresses, pair.certificate.DNSNames = []net.IP{net.ParseIP(loopback)}, []string{"localhost"}
			encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
			write(name+".key", encoded, err)
		}
		der, err := x509.CreateCertificate(rand.Reader, pair.certificate, signer.certificate, key.Public(), signer.key)
		write(name+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err)
		return pair
	}
	ca, etcdCA := issue("ca", pkix.Name{CommonName: "deck"}, nil), issue("etcd-ca", pkix.Name{CommonName: "deck etcd"}, nil)
	issue("server", pkix.Name{CommonName: apiServer}, ca)
	issue("admin", pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}}, ca)
	issue("etcd", pkix.Name{CommonName: etcd}, etcdCA)
	accounts, err := keyutil.MakeEllipticPrivateKeyPEM()
	write("accounts.key", accounts, err)
	return problems
}
