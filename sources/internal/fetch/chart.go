package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"gopkg.in/yaml.v3"
	"helm.sh/helm/v3/pkg/helmpath"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/getdeck/deck/internal/suggest"
	"github.com/getdeck/deck/internal/textfile"
)

var registryHiccup = regexp.MustCompile(`status code (5\d\d|429)|connection (reset|refused)|EOF`)

// maxIndexValues bounds the memory that reading a repository's index takes.
const maxIndexValues = 4_000_000

// chartIndex is the little of a repository's index.yaml that picking a chart needs.
type chartIndex struct {
	Entries map[string][]chartVersion `yaml:"entries"`
}

type chartVersion struct {
	Version string   `yaml:"version"`
	URLs    []string `yaml:"urls"`
}

// Chart returns a packaged chart from a chart repository or an OCI registry. The version may be a range, or empty.
func (f *Fetcher) Chart(ctx context.Context, repository, name, version string, access Access) ([]byte, error) {
	repository = strings.TrimRight(repository, "/")
	request := Pin{Repository: Display(repository), Chart: name, Requested: version}
	result, err := f.resolve(ctx, request, func(ctx context.Context, pinned *Pin) (fetched, error) {
		if pinned != nil {
			version = pinned.Version
		}
		var data []byte
		var err error
		if strings.HasPrefix(repository, "oci://") {
			request.Version, data, err = pull(ctx, strings.TrimSuffix(repository+"/"+name, "/"), version, access)
		} else {
			request.Version, data, err = f.fromRepository(ctx, repository, name, version, access)
		}
		return fetched{request, data}, err
	})
	return result.data, err
}

func (f *Fetcher) fromRepository(ctx context.Context, repository, name, version string, access Access) (string, []byte, error) {
	base, err := url.Parse(repository)
	if err != nil {
		return "", nil, fmt.Errorf("%s isn't a valid URL", Display(repository))
	}
	if access, err = withHelmCredentials(base, access); err != nil {
		return "", nil, err
	}
	location := base.JoinPath("index.yaml")
	index, err := f.indexes.do(repository, func() (*chartIndex, error) { return readChartIndex(ctx, location.String(), access) })
	if err != nil {
		return "", nil, err
	}
	entries := index.Entries[name]
	if len(entries) == 0 {
		return "", nil, fmt.Errorf("%s has no chart %q.%s", Display(repository), name, suggest.HintOrList(name, slices.Sorted(maps.Keys(index.Entries))))
	}
	var versions []string
	for _, entry := range entries {
		versions = append(versions, entry.Version)
	}
	if version, err = pick(versions, version); err != nil {
		return "", nil, fmt.Errorf("chart %s of %s: %w", name, Display(repository), err)
	}
	address, err := location.Parse(cmp.Or(entries[slices.Index(versions, version)].URLs...))
	if err != nil || address.Path == location.Path {
		return "", nil, fmt.Errorf("%s lists no address for %s %s", Display(repository), name, version)
	}
	if !sameOrigin(address, base) && !access.PassCredentials {
		access.Username, access.Password = "", ""
	}
	if address.Scheme == "oci" {
		_, data, err := pull(ctx, address.String(), version, access)
		return version, data, err
	}
	data, _, err := get(ctx, address.String(), access)
	return version, data, err
}

func readChartIndex(ctx context.Context, address string, access Access) (*chartIndex, error) {
	data, _, err := get(ctx, address, access)
	if err != nil {
		return nil, err
	}
	text, fault := textfile.Decode(data)
	if fault == nil {
		fault = textfile.Crowded(text, maxIndexValues)
	}
	if fault != nil {
		return nil, fault.In(Display(address))
	}
	var index chartIndex
	if err := yaml.Unmarshal(text, &index); err != nil && index.Entries == nil {
		return nil, textfile.Syntax(text, err).In(Display(address))
	}
	return &index, nil
}

// pick returns the version that is named, or the highest in the range. With neither, it is the highest release.
func pick(versions []string, want string) (string, error) {
	if want != "" && slices.Contains(versions, want) {
		return want, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(want, "*"))
	if err != nil {
		return "", fmt.Errorf("%q isn't a version or a range of them", want)
	}
	var parsed []*semver.Version
	for _, version := range versions {
		if v, err := semver.NewVersion(version); err == nil {
			parsed = append(parsed, v)
		}
	}
	slices.SortFunc(parsed, func(a, b *semver.Version) int { return b.Compare(a) })
	var newest []string
	for _, v := range parsed {
		if constraint.Check(v) {
			return v.Original(), nil
		}
		newest = append(newest, v.Original())
	}
	return "", fmt.Errorf("no version matches %q. The newest are: %s", cmp.Or(want, "*"), strings.Join(newest[:min(len(newest), 5)], ", "))
}

// helmRepositories returns what helm repo add has stored.
func helmRepositories() []*repo.Entry {
	file, err := repo.LoadFile(cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml")))
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(file.Repositories, func(entry *repo.Entry) bool { return entry == nil })
}

// RepositoryNamed returns the address that helm repo add has stored under a name, or "".
func RepositoryNamed(name string) string {
	for _, entry := range helmRepositories() {
		if entry.Name == name {
			return entry.URL
		}
	}
	return ""
}

// withHelmCredentials fills in what Helm has stored for the repository, and moves the address's own credentials to it.
func withHelmCredentials(repository *url.URL, access Access) (Access, error) {
	takeCredentials(repository, &access)
	if access.Username != "" || access.Insecure || access.CA != nil {
		// The Deckfile has its own idea of the connection, which stored credentials must not be subject to.
		return access, nil
	}
	for _, entry := range helmRepositories() {
		if strings.TrimRight(entry.URL, "/") != repository.String() {
			continue
		}
		stored := Access{Username: entry.Username, Password: entry.Password, PassCredentials: entry.PassCredentialsAll, Insecure: entry.InsecureSkipTLSverify}
		var problems error
		read := func(file string) []byte {
			if file == "" {
				return nil
			}
			data, err := os.ReadFile(file)
			problems = errors.Join(problems, err)
			return data
		}
		stored.CA, stored.Cert, stored.Key = read(entry.CAFile), read(entry.CertFile), read(entry.KeyFile)
		return stored, problems
	}
	return access, nil
}

func takeCredentials(address *url.URL, access *Access) {
	if address.User != nil {
		access.Username = address.User.Username()
		access.Password, _ = address.User.Password()
		address.User = nil
	}
}

// pull gets a chart from an OCI registry, with the credentials of helm registry login or docker login.
func pull(ctx context.Context, ref, version string, access Access) (string, []byte, error) {
	address, err := url.Parse(ref)
	if err != nil {
		return "", nil, fmt.Errorf("%s isn't a valid OCI address", Display(ref))
	}
	takeCredentials(address, &access)
	name := address.Host + address.Path
	var data []byte
	try := func(plainHTTP bool) error {
		client, err := registryClient(ctx, access, plainHTTP)
		if err != nil {
			return err
		}
		tagged := name
		if !strings.ContainsAny(address.Path, ":@") {
			// A registry may allow pulling but not listing, so an exact version asks for no list.
			if _, err := semver.StrictNewVersion(strings.TrimPrefix(version, "v")); err != nil {
				tags, err := client.Tags(name)
				if err != nil {
					return err
				}
				if version, err = pick(tags, version); err != nil {
					return err
				}
			}
			tagged += ":" + version
		}
		result, err := client.Pull(tagged)
		if err == nil {
			data, version = result.Chart.Data, cmp.Or(version, result.Chart.Meta.Version)
		}
		return err
	}
	err = retry(ctx, func(err error) bool { return registryHiccup.MatchString(err.Error()) }, func() error {
		err := try(access.PlainHTTP)
		// Docker, too, lets a registry on this machine go without TLS.
		local := address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
		if err != nil && local && strings.Contains(err.Error(), "HTTP response to HTTPS client") {
			return try(true)
		}
		return err
	})
	if err != nil {
		return "", nil, fmt.Errorf("can't pull oci://%s: %s", name, Display(err.Error()))
	}
	return version, data, nil
}

func registryClient(ctx context.Context, access Access, plainHTTP bool) (*registry.Client, error) {
	client, err := access.client(ctx)
	if err != nil {
		return nil, err
	}
	options := []registry.ClientOption{
		registry.ClientOptHTTPClient(client), registry.ClientOptWriter(io.Discard), registry.ClientOptEnableCache(true),
		registry.ClientOptCredentialsFile(cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))),
		registry.ClientOptBasicAuth(access.Username, access.Password),
	}
	if plainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	return registry.NewClient(options...)
}
