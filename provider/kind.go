package provider

import "github.com/getdeck/deck/provider/internal/kind"

func init() {
	register(description{
		name:         "kind",
		newDriver:    kind.New,
		list:         kind.List,
		findByServer: kind.FindByServer,
		readConfig:   kind.ReadConfig,
		version:      kind.Version,
		prominence:   2,
	})
}
