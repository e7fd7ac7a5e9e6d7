package release

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/action"
	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage/driver"
)

// errOvertaken says that another client has changed a release since its history was read.
var errOvertaken = errors.New("another client has changed the Helm release")

// store is Helm's storage in Secrets. It signs the revisions that deck holds, and never replaces another client's.
type store struct {
	driver.Driver
	// beforeCreate is shown each new revision before it is stored, which is before its first object is written.
	beforeCreate func(*helm.Release) error
	holder       Holder
	// pinned names the release, if any, whose history Helm is shown as revisions has it, the latest first.
	pinned    string
	revisions []*helm.Release
}

func storeOf(config *action.Configuration) *store { return config.Releases.Driver.(*store) }

// history returns the revisions of a release, the latest first.
func history(config *action.Configuration, name string) ([]*helm.Release, error) {
	return storeOf(config).history(name)
}

func (s *store) history(name string) ([]*helm.Release, error) {
	revisions, err := s.Driver.Query(map[string]string{"name": name, "owner": "helm"})
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	releaseutil.Reverse(revisions, releaseutil.SortByRevision)
	return revisions, err
}

// pin has Helm go by the history that the chart is rendered for. Given a newer one, an install would supersede a
// revision that another client is at work on.
func (s *store) pin(name string, revisions []*helm.Release) {
	s.pinned = name
	s.revisions = revisions
}

func (s *store) Query(labels map[string]string) ([]*helm.Release, error) {
	if s.pinned == "" {
		return s.Driver.Query(labels)
	}
	status := helm.Status(labels["status"])
	found := slices.DeleteFunc(slices.Clone(s.revisions), func(r *helm.Release) bool { return status != "" && r.Info.Status != status })
	if len(found) == 0 {
		return nil, driver.ErrReleaseNotFound
	}
	return found, nil
}

func (s *store) Create(key string, r *helm.Release) error {
	if err := s.beforeCreate(r); err != nil {
		return err
	}
	if err := s.checkPin(); err != nil {
		return err
	}
	err := s.Driver.Create(key, s.signed(r))
	if !errors.Is(err, driver.ErrReleaseExists) {
		return err
	}
	now, err := s.history(r.Name)
	switch {
	case err != nil:
		return err
	case len(now) == 0 || now[0].Version < r.Version:
		return fmt.Errorf("Secret %s/%s is in the way of the next revision, and Helm can't read it. Delete it, and run again", r.Namespace, key)
	case now[0].Version == r.Version && holderOf(now[0]) == s.holder:
		return nil // the request was repeated, and this is the very revision
	}
	return errOvertaken
}

// checkPin catches an uninstall, which changes the history without making a revision that a new one would collide with.
func (s *store) checkPin() error {
	if _, isDryRun := s.Driver.(readOnly); isDryRun || len(s.revisions) == 0 {
		return nil
	}
	last := s.revisions[0]
	now, err := s.history(s.pinned)
	if err == nil && (len(now) == 0 || now[0].Version != last.Version || now[0].Info.Status != last.Info.Status) {
		return errOvertaken
	}
	return err
}

func (s *store) Update(key string, r *helm.Release) error { return s.Driver.Update(key, s.signed(r)) }

// signed returns a revision with the holder's labels if it is held, and with nobody's otherwise.
func (s *store) signed(r *helm.Release) *helm.Release {
	signed := *r
	signed.Labels = map[string]string{}
	maps.Copy(signed.Labels, r.Labels)
	for label, value := range s.holder.labelsFor(r) {
		delete(signed.Labels, label)
		if isHeld(r.Info.Status) {
			signed.Labels[label] = value
		}
	}
	return &signed
}

// readOnly is the storage of a dry run, which drops each write.
type readOnly struct{ driver.Driver }

func (readOnly) Create(string, *helm.Release) error         { return nil }
func (readOnly) Update(string, *helm.Release) error         { return nil }
func (r readOnly) Delete(key string) (*helm.Release, error) { return r.Get(key) }
