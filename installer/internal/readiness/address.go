package readiness

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/getdeck/deck/deckfile"
)

// HostPorts maps a port on this machine that a waitFor may name to the one in use, or to 0 if there is none.
type HostPorts map[int]int

// Actual returns where an address really is, if it names this machine and one of the cluster's published ports.
func (h HostPorts) Actual(address string) string {
	host, port, _ := net.SplitHostPort(address)
	// Browsers and curl take every name under .localhost for this machine, and not every resolver does.
	if strings.HasSuffix(host, ".localhost") {
		host = "localhost"
	}
	number, _ := strconv.Atoi(port)
	if moved, known := h[number]; known && isLocal(host) {
		port = strconv.Itoa(moved)
	}
	return net.JoinHostPort(host, port)
}

func isLocal(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback() || strings.Contains(host, "127.0.0.1.") || strings.HasSuffix(host, ".local")
}

// Own reports whether an address means one of the ports that the cluster publishes, and returns that on loopback. The
// name isn't resolved, since whoever chose it could point it anywhere.
func (h HostPorts) Own(address string, published []int) (loopback string, isOwn bool) {
	host, port, _ := net.SplitHostPort(h.Actual(address))
	number, _ := strconv.Atoi(port)
	return net.JoinHostPort("127.0.0.1", port), isLocal(host) && slices.Contains(published, number)
}

// Lacks reports whether an address means a port that the Deckfile names and this cluster doesn't publish.
func (h HostPorts) Lacks(address string) bool { return strings.HasSuffix(h.Actual(address), ":0") }

var usualPorts = map[string]string{"http": "80", "https": "443"}

// AddressOf returns the host and port of an http or tcp entry of waitFor, and "" for any other.
func AddressOf(w deckfile.WaitFor) string {
	if parsed, err := url.Parse(w.HTTP); err == nil && w.HTTP != "" {
		return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), usualPorts[parsed.Scheme]))
	}
	return w.TCP
}

// checkAddress looks at an http or tcp entry of waitFor.
func (f *Facts) checkAddress(w Wait) Shortfall {
	probe := AddressAnswers{Source: w.Source, HTTP: w.HTTP, TCP: w.TCP, Status: w.Status}
	switch {
	case f.HostPorts.Lacks(AddressOf(w.WaitFor)):
		return Shortfall{Skipped: true}
	case f.holds(probe):
		return Shortfall{}
	case !f.Answered(probe):
		return Shortfall{Reason: "hasn't answered yet"}
	}
	return Shortfall{Reason: f.answers[probe].Error()}
}
