package provider

import "errors"

func init() {
	register(description{
		name:        "beiboot",
		unavailable: errors.New("the beiboot provider isn't available in deck. --provider k3d runs the same deck on this machine"),
	})
}
