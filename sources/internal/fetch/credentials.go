package fetch

import (
	"cmp"
	"errors"
	"net/url"
	"os"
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
		stored.CA = read(entry.CAFile)
		stored.Cert = read(entry.CertFile)
		stored.Key = read(entry.KeyFile)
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
