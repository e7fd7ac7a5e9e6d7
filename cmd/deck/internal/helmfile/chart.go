package helmfile

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// inGit matches the two ways to name a chart in git: go-getter's git::URL@PATH?ref=REVISION, and helm-git's git+URL@PATH?ref=REVISION.
var inGit = regexp.MustCompile(`^git(?:::|\+)(\w+://(?:[^/@]+@)?[^@?]+?)(?:\.git)?(?:(?:@|//)([^?]*))?(?:\?(?:.*&)?ref=([^&]*).*|\?.*)?$`)

// convertChart gives the source its type, and says where it is.
func (e *entry) convertChart() {
	chart := e.release.Chart
	e.Type = "helm"
	repositoryName, name, _ := strings.Cut(chart, "/")
	at := slices.IndexFunc(e.state.Repositories, func(r repository) bool { return r.Name == repositoryName })
	switch {
	case inGit.MatchString(chart):
		e.setGit(chart, "")
	case strings.Contains(chart, "://"):
		e.Ref = chart
		e.Version = e.release.Version
	case at >= 0 && name != "":
		e.setRepository(e.state.Repositories[at], name)
	case e.exists(chart):
		e.setFolder(chart)
	case strings.HasPrefix(chart, ".") || name == "" || filepath.IsAbs(chart):
		e.Ref = e.fromDeckfile(chart)
		e.note("Its chart %q isn't there.", chart)
	default:
		e.Ref = "./" + chart
		e.note("Its repository %s isn't in the helmfile. Put its address under ref, and add chart: %s.", repositoryName, name)
		e.Version = e.release.Version
	}
	if withoutLogin := loginInURL.ReplaceAllString(e.Ref, "$1"); withoutLogin != e.Ref {
		e.Ref = withoutLogin
		e.note("The login in its address isn't copied here. deck uses that of helm repo add, helm registry login or git.")
	}
}

var loginInURL = regexp.MustCompile(`^((?:https?|oci)://)[^/]*@`)

func (e *entry) setGit(address, chart string) {
	m := inGit.FindStringSubmatch(address)
	e.Ref = m[1] + ".git"
	e.Path = strings.Trim(path.Join(m[2], chart), "/")
	e.TargetRevision = m[3]
}

func (e *entry) setRepository(r repository, chart string) {
	e.Version = e.release.Version
	switch {
	case inGit.MatchString(r.URL):
		e.setGit(r.URL, chart)
		e.Version = ""
	case r.OCI && !strings.HasPrefix(r.URL, "oci://"):
		e.Ref = "oci://" + r.URL
		e.Chart = chart
	default:
		e.Ref = r.URL
		e.Chart = chart
	}
	if scheme, _, _ := strings.Cut(e.Ref, "://"); !slices.Contains([]string{"http", "https", "oci", "ssh"}, scheme) {
		e.note("deck can't reach its repository %s, which needs a plugin of Helm's. Give it an http(s), oci or git address.", r.Name)
	}
	for _, file := range [][2]string{{"--ca-file", r.CAFile}, {"--cert-file", r.CertFile}, {"--key-file", r.KeyFile}} {
		if file[1] != "" {
			e.addFlag(file[0], e.fromDeckfile(file[1]))
		}
	}
	for i, isSet := range []bool{r.SkipTLSVerify, r.PassCredentials, r.PlainHTTP} {
		if isSet {
			e.HelmArgs = append(e.HelmArgs, []string{"--insecure-skip-tls-verify", "--pass-credentials", "--plain-http"}[i])
		}
	}
	lost := r.Rest.lost()
	others := slices.DeleteFunc(slices.Clone(lost), func(key string) bool { return key == "username" || key == "password" })
	if len(others) < len(lost) {
		e.note("The login for its repository %s isn't copied here. deck uses that of helm repo add or helm registry login.", r.Name)
	}
	e.notes = append(e.notes, notCarried(others, " of its repository")...)
}

// setFolder is for what helmfile would make a chart of, if it isn't one.
func (e *entry) setFolder(folder string) {
	e.Ref = e.fromDeckfile(folder)
	switch {
	case strings.HasSuffix(folder, ".tgz") || e.exists(folder+"/Chart.yaml"):
		return
	case e.exists(folder+"/kustomization.yaml") || e.exists(folder+"/kustomization.yml"):
		e.Type = "kustomize"
	default:
		e.Type = "directory"
	}
	e.note("It is no chart, so deck applies its objects and makes no Helm release of them.")
}

// fromDeckfile returns a helmfile's path as a Deckfile writes it. With its ./, it is never taken for a file of a chart.
func (e *entry) fromDeckfile(name string) string {
	if filepath.IsAbs(name) || strings.Contains(name, "://") {
		return name
	}
	return strings.TrimSuffix("./"+path.Join(e.state.folder, filepath.ToSlash(name)), "/.")
}

func (e *entry) onDisk(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(e.dir, e.state.folder, name)
}

func (e *entry) exists(name string) bool {
	_, err := os.Stat(e.onDisk(name))
	return err == nil && name != ""
}
