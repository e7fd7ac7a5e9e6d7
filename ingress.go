package deck

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/provider"
)

const (
	// controllerTimeout is for an ingress controller to come up, which k3s's own does well after the cluster.
	controllerTimeout = time.Minute
	// routeTimeout is for one that is up to learn of a route. It is short, since the 404 may be the application's own.
	routeTimeout = 4 * time.Second
)

// urls returns the addresses of those routes that can be reached from this machine.
func urls(routes []installer.Route, ports []provider.Port, byContext bool) (found []string) {
	published := func(container int) int {
		if at := slices.IndexFunc(ports, func(p provider.Port) bool { return p.Container == container && p.Protocol == "tcp" }); at >= 0 {
			return ports[at].Host
		}
		return 0
	}
	// A cluster elsewhere publishes no port here, but its hosts may lead to it.
	isElsewhere := byContext && published(80)+published(443) == 0
	hasTLS := published(443) != 0 || isElsewhere
	onlyTLS := published(443) != 0 && published(80) == 0
	for _, route := range routes {
		scheme, usual := "http", 80
		if route.TLS && hasTLS || onlyTLS {
			scheme, usual = "https", 443
		}
		host, port := cmp.Or(route.Host, "localhost"), published(usual)
		if isElsewhere {
			host, port = cmp.Or(route.Host, route.Address), usual
		}
		if host == "" || port == 0 {
			continue
		}
		// Any name will do for a wildcard.
		address := net.JoinHostPort(strings.Replace(host, "*", "www", 1), strconv.Itoa(port))
		if url := scheme + "://" + strings.TrimSuffix(address, ":"+strconv.Itoa(usual)) + route.Path; !slices.Contains(found, url) {
			found = append(found, url)
		}
	}
	return found
}

// awaitURLs waits until an environment's addresses lead somewhere. No object's status says when an ingress
// controller has caught up. One that doesn't is only a warning: waitFor is the way to insist.
func awaitURLs(ctx context.Context, urls []string, options Options) error {
	client := &http.Client{
		Timeout:       routeTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
			// The port is published on this machine, wherever the host name leads.
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				_, port, _ := net.SplitHostPort(address)
				return (&net.Dialer{}).DialContext(ctx, network, net.JoinHostPort("localhost", port))
			},
		},
	}
	var group sync.WaitGroup
	for _, url := range urls {
		if strings.Contains(url, "*") {
			continue
		}
		group.Go(func() {
			notice := time.AfterFunc(routeTimeout, func() { options.Info("waiting for " + url + " to answer") })
			defer notice.Stop()
			if problem := awaitURL(ctx, client, url); problem != "" && ctx.Err() == nil {
				options.Warn(fmt.Sprintf("%s %s.", url, problem))
			}
		})
	}
	group.Wait()
	return ctx.Err()
}

func awaitURL(ctx context.Context, client *http.Client, url string) (problem string) {
	var firstAnswer time.Time
	// Running out of time leaves the last problem, which says more than the error would.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, controllerTimeout, true, func(ctx context.Context) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return true, nil // its path is a pattern
		}
		response, err := client.Do(request)
		if err != nil {
			problem = "doesn't answer. Check that the cluster has an ingress controller"
			return false, nil
		}
		defer response.Body.Close()
		if firstAnswer.IsZero() {
			firstAnswer = time.Now()
		}
		switch response.StatusCode {
		case http.StatusNotFound, http.StatusBadGateway, http.StatusServiceUnavailable:
			problem = "answers " + response.Status
			return time.Since(firstAnswer) > routeTimeout, nil
		}
		problem = ""
		return true, nil
	})
	return problem
}
