package provider

import "github.com/getdeck/deck/provider/internal/bare"

func init() {
	register(description{
		name:         "bare",
		newDriver:    bare.New,
		list:         bare.List,
		noPods:       true,
		findByServer: bare.FindByServer,
		prominence:   1,
	})
}
