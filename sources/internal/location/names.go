package location

import "slices"

// DeckfileNames are looked for, in this order, in a folder.
var DeckfileNames = []string{"deck.yaml", "deck.yml", "deckfile.yaml", "deckfile.yml", "Deckfile"}

// The files that deck writes beside a Deckfile.
const (
	LockName   = "deck.lock"
	BundleName = "deck-bundle.tgz"
	ReportName = "deck-report.tgz"
)

// IsOwnFile reports whether name is that of a Deckfile, or of a file that deck writes beside one.
func IsOwnFile(name string) bool {
	return name == LockName || name == BundleName || name == ReportName || slices.Contains(DeckfileNames, name)
}
