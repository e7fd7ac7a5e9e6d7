// Operator is the fixture of the end-to-end tests. It is slow and late in the ways that real operators are:
// it listens some time after it starts, publishes its CA later still, and makes CRDs and Secrets at run time.
package main

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"flag"
	"fmt"
	"log"
	"math/big"
	"net/http"
	"os"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

func main() {
	listenAfter := flag.Duration("listen-after", 0, "how long the server takes to start")
	inject := flag.String("inject", "", "the MutatingWebhookConfiguration that gets the CA")
	injectAfter := flag.Duration("inject-after", 0, "how long after starting it gets it")
	once := flag.Bool("once", false, "only inject the CA, as a hook does")
	issue := flag.Bool("issue", false, "make a Secret for each Certificate")
	define := flag.String("define", "", "make a CRD for each Template of this group")
	flag.Parse()

	config, err := rest.InClusterConfig()
	check(err)
	client, ctx := dynamic.NewForConfigOrDie(config), context.Background()
	pair := certificate("hook." + os.Getenv("NAMESPACE") + ".svc")
	if *once {
		check(injectCA(ctx, client, *inject, pair))
		return
	}
	time.Sleep(*listenAfter)
	if *inject != "" {
		time.AfterFunc(*injectAfter, func() { repeat(func() error { return injectCA(ctx, client, *inject, pair) }) })
	}
	if *issue {
		go repeat(func() error { return issueSecrets(ctx, client) })
	}
	if *define != "" {
		go repeat(func() error { return defineKinds(ctx, client, *define) })
	}
	server := &http.Server{Addr: ":8443", Handler: routes(), TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}}
	check(server.ListenAndServeTLS("", ""))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func repeat(reconcile func() error) {
	for range time.Tick(500 * time.Millisecond) {
		if err := reconcile(); err != nil {
			log.Print(err)
		}
	}
}

// certificate is the same in every pod of a namespace, so that replicas and hooks agree without sharing anything.
func certificate(host string) tls.Certificate {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{host}, NotBefore: time.Unix(0, 0), NotAfter: time.Unix(1<<32, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(strings.NewReader(""), template, template, key.Public(), key)
	check(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func injectCA(ctx context.Context, client dynamic.Interface, name string, pair tls.Certificate) error {
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}))
	patch := fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": %q}]`, bundle)
	resource := schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: "mutatingwebhookconfigurations"}
	_, err := client.Resource(resource).Patch(ctx, name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	return err
}
