package readiness

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"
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
	local := host == "localhost" || net.ParseIP(host).IsLoopback() || strings.Contains(host, "127.0.0.1.") || strings.HasSuffix(host, ".local")
	if moved, known := h[number]; known && local {
		port = strconv.Itoa(moved)
	}
	return net.JoinHostPort(host, port)
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

// checkAddress looks at an http or tcp entry of waitFor.
func (f *Facts) checkAddress(w Wait) Shortfall {
	address := w.TCP
	if parsed, err := url.Parse(w.HTTP); err == nil && w.HTTP != "" {
		address = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), usualPorts[parsed.Scheme]))
	}
	probe := AddressAnswers{Source: w.Source, HTTP: w.HTTP, TCP: w.TCP, Status: w.Status}
	switch {
	case strings.HasSuffix(f.HostPorts.Actual(address), ":0"):
		return Shortfall{Skipped: true}
	case f.holds(probe):
		return Shortfall{}
	case !f.Answered(probe):
		return Shortfall{Reason: "hasn't answered yet"}
	}
	return Shortfall{Reason: f.answers[probe].Error()}
}
