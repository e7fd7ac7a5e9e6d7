package load

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/getdeck/deck/deckfile"
	"github.com/getdeck/deck/internal/helmargs"
	"github.com/getdeck/deck/internal/suggest"
)

// helmArgs holds the flags of helm template and helm install that make sense for a source.
type helmArgs struct {
	values, set, setString, setFile, setJSON, setLiteral []string

	version, namespace string
	devel              bool
	timeout            time.Duration

	username, password, caFile, certFile, keyFile string
	passCredentials, insecure, plainHTTP          bool

	// release holds the flags that the installer acts on.
	release Release
}

func (a *helmArgs) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("helmArgs", pflag.ContinueOnError)
	f.SetOutput(io.Discard)
	f.StringSliceVarP(&a.values, "values", "f", nil, "")
	f.StringVarP(&a.namespace, "namespace", "n", "", "")
	f.StringSliceVarP(&a.release.APIVersions, "api-versions", "a", nil, "")
	f.DurationVar(&a.timeout, "timeout", 0, "")
	for name, list := range map[string]*[]string{
		"set": &a.set, "set-string": &a.setString, "set-file": &a.setFile, "set-json": &a.setJSON, "set-literal": &a.setLiteral,
	} {
		f.StringArrayVar(list, name, nil, "")
	}
	for name, text := range map[string]*string{
		"version": &a.version, "username": &a.username, "password": &a.password,
		"ca-file": &a.caFile, "cert-file": &a.certFile, "key-file": &a.keyFile,
		"kube-version": &a.release.KubeVersion, "description": &a.release.Description,
	} {
		f.StringVar(text, name, "", "")
	}
	// deck does what these ask for anyway, or they change only what Helm prints.
	var implied bool
	for name, flag := range map[string]*bool{
		"devel": &a.devel, "pass-credentials": &a.passCredentials, "insecure-skip-tls-verify": &a.insecure, "plain-http": &a.plainHTTP,
		"skip-tests": &a.release.SkipTests, "skip-crds": &a.release.SkipCRDs, "no-hooks": &a.release.NoHooks,
		"skip-schema-validation": &a.release.SkipSchemaValidation, "take-ownership": &a.release.TakeOwnership,
		"wait": &a.release.Wait, "wait-for-jobs": &a.release.Wait,
		"create-namespace": &implied, "include-crds": &implied, "dependency-update": &implied, "install": &implied,
		"replace": &implied, "reset-values": &implied, "validate": &implied, "disable-openapi-validation": &implied,
		"debug": &implied, "hide-notes": &implied, "render-subchart-notes": &implied,
	} {
		f.BoolVar(flag, name, false, "")
	}
	return f
}

// wordsOf parts each flag from a value in its entry. Entries that held several flags were split by the Deckfile's parser,
// which knows what came from a variable.
func wordsOf(entries []string) (words []string) {
	isValue := false
	for _, entry := range entries {
		flag, value, found := strings.Cut(strings.TrimSpace(entry), " ")
		switch {
		case isValue:
			words = append(words, entry)
			isValue = false
		case found && strings.HasPrefix(flag, "-") && !strings.Contains(flag, "="):
			words = append(words, flag, strings.TrimSpace(value))
		default:
			words = append(words, entry)
			isValue = helmargs.TakesValue(entry)
		}
	}
	return words
}

func parseHelmArgs(entries []string) (*helmArgs, error) {
	words := wordsOf(entries)
	args := &helmArgs{}
	flags := args.flags()
	var known []string
	flags.VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
	err := flags.Parse(words)
	for _, word := range words {
		name, _, _ := strings.Cut(word, "=")
		if err != nil && strings.HasPrefix(name, "--") && !slices.Contains(known, name) {
			return args, fmt.Errorf("helmArgs has %s, which deck doesn't support.%s", name, suggest.Hint(name, known))
		}
	}
	if err != nil {
		// pflag goes on to quote the whole entry, as in -pPASSWORD.
		problem, _, _ := strings.Cut(err.Error(), " in -")
		return args, fmt.Errorf("helmArgs: %s", problem)
	}
	if flags.NArg() > 0 {
		stray, _, _ := strings.Cut(flags.Arg(0), "=")
		return args, fmt.Errorf("helmArgs has %q, which is neither a flag nor a flag's value", stray)
	}
	return args, nil
}

// setFiles returns the files that --set-file names.
func (a *helmArgs) setFiles() []string {
	var files []string
	for _, flag := range a.setFile {
		for pair := range strings.SplitSeq(flag, ",") {
			_, file, _ := strings.Cut(pair, "=")
			files = append(files, file)
		}
	}
	return files
}

// files returns every file that the flags name.
func (a *helmArgs) files() []string {
	files := slices.Concat(a.values, a.setFiles(), []string{a.caFile, a.certFile, a.keyFile})
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// HelmInputs is what a source's helmArgs ask to be fetched or read.
type HelmInputs struct {
	Version string
	// Values and SetFiles are the files of --values and --set-file. Files holds these and the TLS files.
	Values, SetFiles, Files []string
	// SetFileFlags holds the value of each --set-file, as written.
	SetFileFlags []string
}

// HelmInputsOf reads as much of a source's helmArgs as is valid. Check reports a mistake in them.
func HelmInputsOf(s deckfile.Source) HelmInputs {
	args, _ := parseHelmArgs(s.HelmArgs)
	return HelmInputs{Version: args.version, Values: args.values, SetFiles: args.setFiles(), Files: args.files(), SetFileFlags: args.setFile}
}
