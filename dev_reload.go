package deck

import (
	"context"
	"fmt"
	"maps"

	"gopkg.in/yaml.v3"

	"github.com/getdeck/deck/installer"
	"github.com/getdeck/deck/internal/watch"
	"github.com/getdeck/deck/internal/workspace"
)

// open opens the Deckfile, for a new reading. Remote sources stay as the session first had them, so that they cost no
// time and don't move under an edit of something else.
func (s *session) open(ctx context.Context) (*job, error) {
	s.files = &watch.Files{}
	j, err := openWith(ctx, s.options, workspace.RecallNothing, workspace.Watching{Reading: s.files.Note, Memory: &s.fetched})
	if err != nil {
		return nil, err
	}
	if err := j.Compose(ctx); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// reload reads the Deckfile and its sources again.
func (s *session) reload(ctx context.Context) error {
	j, err := s.open(ctx)
	if err != nil {
		return err
	}
	plan, err := s.planFor(ctx, j)
	if err != nil {
		j.Close()
		return err
	}
	s.job.Close()
	s.job = j
	s.plan = plan
	return nil
}

func (s *session) planFor(ctx context.Context, j *job) (*installer.Plan, error) {
	// A Deckfile that is cut short may name no cluster, and mustn't send the deck to the current context.
	if was, is := s.job.whereabouts(), j.whereabouts(); was != is {
		return nil, fmt.Errorf("%s now means %s, and deck dev was started for %s. Undo that, or start deck dev again", j.Name, is, was)
	}
	if err := j.trustAll(); err != nil {
		return nil, err
	}
	if err := j.nameLocalImages(ctx); err != nil {
		return nil, err
	}
	plan, err := j.Plan(ctx)
	if err != nil {
		return nil, err
	}
	if err := j.locateBuilds(ctx, plan); err != nil {
		return nil, err
	}
	if !j.ByContext() && j.clusterSettings() != s.job.clusterSettings() {
		cluster, err := j.Provider.Up(ctx)
		if err != nil {
			return nil, err
		}
		s.cluster = cluster
	}
	if !maps.Equal(j.Pushed, s.job.Pushed) {
		if err := j.pushLocalImages(ctx, s.cluster); err != nil {
			return nil, err
		}
	}
	j.expiry = s.job.expiry
	return plan, j.supplyImages(ctx, s.cluster, plan)
}

// whereabouts says which deck a job installs where.
func (j *job) whereabouts() string {
	cluster := j.Provider.Kind + " cluster " + j.Provider.Name
	if j.ByContext() {
		cluster = "a context"
	}
	return fmt.Sprintf("deck %q in namespace %s of %s", j.Target.Name, j.Target.Namespace, cluster)
}

// clusterSettings is the same for two cluster blocks unless Up has something to do or to say about the second.
func (j *job) clusterSettings() string {
	if j.File.Cluster == nil {
		return ""
	}
	config, _ := yaml.Marshal(j.File.Cluster.NativeConfig) // it was read from YAML
	return fmt.Sprint(j.File.Cluster.Images, j.File.Cluster.ImageCache, string(config))
}
