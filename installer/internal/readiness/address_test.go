package readiness

import "testing"

func TestOnlyAPublishedPortOnThisMachineIsTheClustersOwn(t *testing.T) {
	moved := HostPorts{8080: 20001}
	for address, want := range map[string]string{
		"localhost:8080":              "127.0.0.1:20001",
		"shop.localhost:20001":        "127.0.0.1:20001",
		"[::1]:8080":                  "127.0.0.1:20001",
		"127.0.0.1.example.test:8080": "127.0.0.1:20001",
		"localhost:5432":              "",
		"example.test:20001":          "",
		"192.0.2.1:8080":              "",
	} {
		if got, isOwn := moved.Own(address, []int{20001}); isOwn != (want != "") || isOwn && got != want {
			t.Errorf("%s: got %s, %v", address, got, isOwn)
		}
	}
}
