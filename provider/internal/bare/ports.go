package bare

import (
	"encoding/json"
	"os"
	"strconv"

	"github.com/getdeck/deck/internal/home"
	"github.com/getdeck/deck/provider/internal/driver"
)

// portSet is where the processes listen, kept so that the kubeconfig holds across restarts.
type portSet struct {
	FormatVersion int `json:"formatVersion"`
	API           int `json:"api"`
	Etcd          int `json:"etcd"`
	EtcdPeer      int `json:"etcdPeer"`
}

func (d *Driver) ports() (ports portSet) {
	if data, err := os.ReadFile(d.path("ports.json")); err == nil {
		_ = json.Unmarshal(data, &ports) // choosePorts picks anew what it can't read
	}
	return ports
}

func address(port int) string { return "https://" + driver.Loopback + ":" + strconv.Itoa(port) }

// choosePorts keeps each of the cluster's ports that is still free, picks the others, and stores them.
func (d *Driver) choosePorts(picker *driver.PortPicker) (portSet, error) {
	ports := d.ports()
	for _, port := range []*int{&ports.API, &ports.Etcd, &ports.EtcdPeer} {
		stored := driver.HostPort{Address: driver.Loopback, Number: *port, Protocol: "tcp"}
		if *port != 0 && !stored.Taken() {
			continue
		}
		number, err := picker.Pick()
		if err != nil {
			return portSet{}, err
		}
		*port = number
	}
	ports.FormatVersion = driver.Format
	encoded, _ := json.Marshal(ports) // numbers always encode
	return ports, home.WriteFile(d.path("ports.json"), encoded, 0o600)
}
