package ui

import (
	"strings"
	"testing"

	"github.com/getdeck/deck/internal/testenv"
)

func TestColumnsStayAlignedWhereASecretIsHidden(t *testing.T) {
	var out strings.Builder
	console := NewConsole(nil, &out, &out)
	console.Mask.Variable("password", "Xk29fmQ81zzLp0")
	console.PrintColumns([][]string{{"IMAGE", "SOURCES"}, {"shop:Xk29fmQ81\x1b[0mzzLp0", "web"}})
	testenv.Equal(t, out.String(), "IMAGE          SOURCES\nshop:[hidden]  web\n")
}
