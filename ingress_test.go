package deck

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/testenv"
	"github.com/getdeck/deck/provider"
)

func TestAnAddressIsWaitedForUntilItsRouteExists(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := []int{0, http.StatusNotFound, http.StatusServiceUnavailable, http.StatusUnauthorized}[requests.Add(1)]; strings.HasPrefix(r.Host, "shop.test:") {
			w.WriteHeader(status)
		}
	}))
	defer server.Close()
	var warnings []string
	options := Options{Warn: func(message string) { warnings = append(warnings, message) }}.withDefaults()
	testenv.Must(t, awaitURLs(t.Context(), []string{strings.Replace(server.URL, "127.0.0.1", "shop.test", 1)}, options))
	testenv.Equal(t, fmt.Sprint(requests.Load(), warnings), "3 []")
}

func TestOnlyRoutesThatCanBeReachedGetAURL(t *testing.T) {
	routes := []installer.Route{{Path: "/"}, {Host: "shop.test", Path: "/a", TLS: true}}
	plain, secure := provider.Port{Host: 8080, Container: 80, Protocol: "tcp"}, provider.Port{Host: 443, Container: 443, Protocol: "tcp"}
	for _, test := range []struct {
		ports     []provider.Port
		byContext bool
		want      string
	}{
		{nil, false, "[]"},
		{nil, true, "[https://shop.test/a]"},
		{[]provider.Port{plain}, false, "[http://localhost:8080/ http://shop.test:8080/a]"},
		{[]provider.Port{secure}, false, "[https://localhost/ https://shop.test/a]"},
		{[]provider.Port{plain, secure}, false, "[http://localhost:8080/ https://shop.test/a]"},
	} {
		testenv.Equal(t, fmt.Sprint(urls(routes, test.ports, test.byContext)), test.want)
	}
}
