package object

import "github.com/Masterminds/semver/v3"

// Shipper is the chart whose crds/ folder holds a copy of an object.
type Shipper struct {
	Chart   string `json:"chart"`
	Version string `json:"version"`
	// SubchartVersion is set if the folder is that of one of the chart's dependencies.
	SubchartVersion string `json:"subchartVersion,omitempty"`
}

// Succeeds reports whether this is the same chart as an earlier one, and neither of its versions is lower.
func (s Shipper) Succeeds(earlier Shipper) bool {
	return s.Chart == earlier.Chart && !isLower(s.Version, earlier.Version) && !isLower(s.SubchartVersion, earlier.SubchartVersion)
}

func isLower(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.LessThan(b)
}
