package provider

import (
	"testing"

	"github.com/getdeck/deck/internal/deletion"
	"github.com/getdeck/deck/provider/internal/driver"
)

func TestWhichClustersGoUnasked(t *testing.T) {
	made := func(origin string, guests ...string) driver.Status {
		return driver.Status{Exists: true, Record: &driver.Record{Made: true, Origin: origin, Guests: guests}}
	}
	for name, test := range map[string]struct {
		status driver.Status
		// byGet is what deck get may do with it, and byRemove what deck remove --cluster may.
		byGet, byRemove deletion.Action
	}{
		"none":                   {driver.Status{}, deletion.Delete, deletion.Delete},
		"half made":              {driver.Status{Exists: true, HalfMade: true}, deletion.Delete, deletion.Delete},
		"own":                    {made("shop"), deletion.Ask, deletion.Delete},
		"own, with a guest":      {made("shop", "blog"), deletion.Ask, deletion.Ask},
		"another project's":      {made("blog"), deletion.Ask, deletion.Ask},
		"found":                  {driver.Status{Exists: true, Record: &driver.Record{}}, deletion.Ask, deletion.Ask},
		"server and record lost": {driver.Status{Exists: true, Lost: "its server"}, deletion.Ask, deletion.Ask},
	} {
		byGet, byRemove := judge(test.status, "shop", false), judge(test.status, "shop", true)
		if byGet.Action != test.byGet || byRemove.Action != test.byRemove {
			t.Errorf("%s: got %v and %v", name, byGet, byRemove)
		}
	}
}

func TestAClusterThatAnotherProjectUsesOutlivesItsMaker(t *testing.T) {
	isolate(t)
	maker := bareProvider(t, "c", Options{Origin: "shop"})
	_, err := maker.Up(t.Context())
	must(t, err)
	seen, err := maker.State(t.Context())
	must(t, err)
	_, err = bareProvider(t, "c", Options{Origin: "blog"}).Up(t.Context())
	must(t, err)
	if deleted, err := maker.DeleteIfCreated(t.Context()); deleted || err != nil {
		t.Errorf("got %t, %v", deleted, err)
	}
	if err := maker.DeleteDespite(t.Context(), seen.Objection); err == nil {
		t.Error("the cluster was deleted on the strength of an older look")
	}
}
