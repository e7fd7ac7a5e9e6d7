// Typecheck checks deck and all that it imports for each released platform. That finds what a compile would, short
// of assembly and linking, in a small part of the time.
package main

import (
	"fmt"
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, architecture := range []string{"amd64", "arm64"} {
			config := &packages.Config{
				// With NeedDeps, dependencies are read from source and not compiled.
				Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedTypes | packages.NeedSyntax,
				Env:  append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture),
			}
			loaded, err := packages.Load(config, "./cmd/deck")
			if err != nil {
				log.Fatal(err)
			}
			if count := packages.PrintErrors(loaded); count > 0 {
				log.Fatalf("%s/%s has %d errors", system, architecture, count)
			}
			fmt.Printf("%s/%s type-checks\n", system, architecture)
		}
	}
}
