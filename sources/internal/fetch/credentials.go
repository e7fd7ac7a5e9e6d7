package fetch

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/helmpath"
	"helm.sh/helm/v3/pkg/repo"
)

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

// withHelmCredentials moves an address's own credentials to access, or fills in what Helm has stored for the repository that owns it.
func withHelmCredentials(address *url.URL, access Access, owns func(repository, address *url.URL) bool) (Access, error) {
	user := address.User.String()
	givenByFlag := access.Username != ""
	takeCredentials(address, &access)
	if givenByFlag || access.Insecure || access.CA != nil {
		// The Deckfile has its own idea of the connection, which stored credentials must not be subject to.
		return access, nil
	}
	for _, entry := range helmRepositories() {
		repository, err := url.Parse(entry.URL)
		if err == nil && owns(repository, address) && (user == "" || user == repository.User.String()) {
			stored, err := storedAccess(entry, access)
			takeCredentials(repository, &stored)
			return stored, err
		}
	}
	return access, nil
}

func storedAccess(entry *repo.Entry, flags Access) (Access, error) {
	var problems error
	read := func(file string) []byte {
		if file == "" {
			return nil
		}
		data, err := os.ReadFile(file)
		problems = errors.Join(problems, err)
		return data
	}
	stored := Access{
		Username: entry.Username, Password: entry.Password, PassCredentials: entry.PassCredentialsAll,
		Insecure: entry.InsecureSkipTLSverify, CA: read(entry.CAFile), Cert: flags.Cert, Key: flags.Key, PlainHTTP: flags.PlainHTTP,
	}
	if stored.Cert == nil {
		stored.Cert = read(entry.CertFile)
		stored.Key = read(entry.KeyFile)
	}
	return stored, problems
}

// isRepository reports whether address is another spelling of repository.
func isRepository(repository, address *url.URL) bool {
	return origin(repository) == origin(address) && folderOf(repository) == folderOf(address) && repository.RawQuery == address.RawQuery
}

// holdsPackage reports whether address lies under repository.
func holdsPackage(repository, address *url.URL) bool {
	return origin(repository) == origin(address) && strings.HasPrefix(folderOf(address), folderOf(repository))
}

func folderOf(address *url.URL) string {
	return strings.TrimSuffix(path.Clean("/"+address.Path), "/") + "/"
}

// origin returns an address's scheme, host and port, in one spelling.
func origin(address *url.URL) string {
	port := "443"
	if address.Scheme == "http" {
		port = "80"
	}
	return address.Scheme + "://" + net.JoinHostPort(strings.ToLower(address.Hostname()), cmp.Or(address.Port(), port))
}

// mayShare reports whether the credentials of one address may go to another: on the same server, or from HTTP to HTTPS on the same host.
func mayShare(owner, other *url.URL) bool {
	asked := *other
	if asked.Scheme == "oci" {
		asked.Scheme = owner.Scheme
	}
	upgrade := owner.Scheme == "http" && asked.Scheme == "https" && strings.EqualFold(owner.Hostname(), asked.Hostname())
	return upgrade || origin(owner) == origin(&asked)
}

// forAddress returns the access that owner has, as far as it goes for another address.
func (a Access) forAddress(owner, other *url.URL) Access {
	if !a.PassCredentials && !mayShare(owner, other) {
		a.Username, a.Password = "", ""
	}
	return a
}

func takeCredentials(address *url.URL, access *Access) {
	if address.User != nil {
		access.Username = address.User.Username()
		access.Password, _ = address.User.Password()
		address.User = nil
	}
}
