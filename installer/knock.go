package installer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/getdeck/deck/deckfile"
)

const (
	// knockTimeout bounds one try of an address.
	knockTimeout = 5 * time.Second
	// hangUpTime is how long a proxy in front of a closed port gets to hang up.
	hangUpTime = 150 * time.Millisecond
)

// checkAddress looks at an http or tcp entry of waitFor.
func (r *run) checkAddress(s *source, index int) unmetWait {
	w, address := s.WaitFor[index], s.WaitFor[index].TCP
	if parsed, err := url.Parse(w.HTTP); err == nil && w.HTTP != "" {
		address = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme]))
	}
	if strings.HasSuffix(r.cluster.actual(address), ":0") {
		s.skippedWaits = append(s.skippedWaits, "waitFor "+w.String())
		return unmetWait{}
	}
	p := r.probe(probeKey{"waitFor " + s.Name, strconv.Itoa(index)}, func(ctx context.Context) error { return r.cluster.knock(ctx, w) })
	if p.ok {
		return unmetWait{}
	} else if p.err == nil {
		return unmetWait{seen: "hasn't answered yet"}
	}
	return unmetWait{seen: p.err.Error()}
}

// actual returns where an address really is, if it names this machine and one of the cluster's published ports.
func (c Cluster) actual(address string) string {
	host, port, _ := net.SplitHostPort(address)
	// Browsers and curl take every name under .localhost for this machine, and not every resolver does.
	if strings.HasSuffix(host, ".localhost") {
		host = "localhost"
	}
	number, _ := strconv.Atoi(port)
	local := host == "localhost" || net.ParseIP(host).IsLoopback() || strings.Contains(host, "127.0.0.1.") || strings.HasSuffix(host, ".local")
	if moved, known := c.HostPorts[number]; known && local {
		port = strconv.Itoa(moved)
	}
	return net.JoinHostPort(host, port)
}

// knock tries an http or tcp entry once. Its error completes a sentence that begins with the entry.
func (c Cluster) knock(ctx context.Context, w deckfile.WaitFor) error {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, c.actual(address))
	}
	ctx, cancel := context.WithTimeout(ctx, knockTimeout)
	defer cancel()
	if w.TCP != "" {
		conn, err := dial(ctx, "tcp", w.TCP)
		if err != nil {
			return fmt.Errorf("can't be reached: %w", err)
		}
		defer conn.Close()
		// Docker and k3d's load balancer accept on a published port whether or not anything is behind it.
		_ = conn.SetReadDeadline(time.Now().Add(hangUpTime))
		if n, err := conn.Read(make([]byte, 1)); n == 0 && !errors.Is(err, os.ErrDeadlineExceeded) {
			return errors.New("accepts connections but closes them at once")
		}
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.HTTP, nil)
	if err != nil {
		return errors.New("isn't a valid URL")
	}
	// As in a Kubernetes probe, the certificate isn't checked: a new cluster's is self-signed, and nothing is read.
	client := &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	if w.Status/100 == 3 {
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("can't be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != w.Status && (w.Status != 0 || response.StatusCode/100 != 2) {
		return fmt.Errorf("last answered %s", response.Status)
	}
	return nil
}
