package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// controllerPatience is for an ingress controller to come up, which k3s's own does well after the cluster.
	controllerPatience = time.Minute
	// routePatience is for one that is up to learn of a route. It is short, since the 404 may be the application's own.
	routePatience = 4 * time.Second
)

// awaitURLs waits until the addresses that the summary prints lead somewhere. No object's status says when an ingress
// controller has caught up. One that doesn't is only a warning: waitFor is the way to insist.
func (c *invocation) awaitURLs(ctx context.Context, urls []string) {
	client := &http.Client{
		Timeout:       routePatience,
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
			told := time.AfterFunc(routePatience, func() { c.progress("waiting for " + url + " to answer") })
			defer told.Stop()
			if problem := awaitURL(ctx, client, url); problem != "" && ctx.Err() == nil {
				c.warn(fmt.Sprintf("%s %s.", url, problem))
			}
		})
	}
	group.Wait()
}

func awaitURL(ctx context.Context, client *http.Client, url string) (problem string) {
	var firstAnswer time.Time
	// Running out of patience leaves the last problem, which says more than the error would.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, controllerPatience, true, func(ctx context.Context) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return true, nil // its path is a pattern
		}
		response, err := client.Do(request)
		if problem = "doesn't answer. Check that the cluster has an ingress controller"; err != nil {
			return false, nil
		}
		defer response.Body.Close()
		if firstAnswer.IsZero() {
			firstAnswer = time.Now()
		}
		switch response.StatusCode {
		case http.StatusNotFound, http.StatusBadGateway, http.StatusServiceUnavailable:
			problem = "answers " + response.Status
			return time.Since(firstAnswer) > routePatience, nil
		}
		problem = ""
		return true, nil
	})
	return problem
}
