package provider

import "github.com/getdeck/deck/provider/internal/k3d"

func init() {
	register(description{
		name:         "k3d",
		newDriver:    k3d.New,
		list:         k3d.List,
		findByServer: k3d.FindByServer,
		readConfig:   k3d.ReadConfig,
		version:      k3d.Version,
		limitsNames:  true,
		prominence:   3,
	})
}
