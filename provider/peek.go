package provider

import (
	"context"
	"errors"
	"fmt"

	"github.com/getdeck/deck/provider/internal/images"
)

// Peek returns the cluster as Up would, but makes, starts and loads nothing. If there is no cluster, the result has no
// Config. One that is stopped is an error, since nothing says what it holds.
func (p *Provider) Peek(ctx context.Context) (*Cluster, error) {
	if err := p.description.unavailable; err != nil {
		return nil, err
	}
	if absent := p.whyAbsent(ctx); absent != "" {
		p.options.Warn(absent + ", so everything counts as new.")
		return &Cluster{Name: p.Name, Provider: p.Kind, Ports: []Port{}, NoPods: p.description.noPods}, nil
	}
	cluster, err := p.Connect(ctx)
	if err != nil || !p.LoadsImages() || len(p.definition.Images) == 0 {
		return cluster, err
	}
	cluster.Images, err = images.LocalIDs(ctx, p.definition.Images)
	return cluster, err
}

// whyAbsent returns "" if there is a cluster, or may be.
func (p *Provider) whyAbsent(ctx context.Context) string {
	if !p.hasDriver() {
		if _, err := loadContext(p.options.Context); errors.Is(err, errNoCurrentContext) {
			return "the Deckfile names no cluster, and your kubeconfig has no current context"
		}
		return ""
	}
	s, err := p.driver().Inspect(ctx)
	if err == nil && (!s.Exists || s.HalfMade) {
		return fmt.Sprintf("the %s cluster %s doesn't exist", p.Kind, p.Name)
	}
	if _, contextErr := loadContext(p.qualifiedName()); err != nil && contextErr != nil && ctx.Err() == nil {
		return fmt.Sprintf("deck can't look for the %s cluster %s, and your kubeconfig doesn't know it", p.Kind, p.Name)
	}
	return ""
}
