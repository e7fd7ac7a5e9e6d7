package images

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// ownPlatform is that of this machine's nodes, which run Linux whatever the machine does.
var ownPlatform = platforms.Normalize(oci.Platform{OS: "linux", Architecture: runtime.GOARCH})

var architectures = []string{"amd64", "arm64", "arm", "386", "ppc64le", "riscv64", "s390x"}

// ParsePlatforms reads the values of --platform. With none, it returns this machine's.
func ParsePlatforms(values []string) (parsed []oci.Platform, err error) {
	if len(values) == 0 {
		return []oci.Platform{ownPlatform}, nil
	}
	for value := range strings.SplitSeq(strings.Join(values, ","), ",") {
		platform, err := platforms.Parse("linux/" + strings.TrimPrefix(value, "linux/"))
		if err != nil || !slices.Contains(architectures, platform.Architecture) {
			return nil, fmt.Errorf("--platform must be a Linux one, such as linux/amd64 or linux/arm64, but is %q", value)
		}
		platform = platforms.Normalize(platform)
		if !slices.ContainsFunc(parsed, platforms.OnlyStrict(platform).Match) {
			parsed = append(parsed, platform)
		}
	}
	return parsed, nil
}
