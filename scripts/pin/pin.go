//go:build pin

// Package pin keeps go mod tidy from dropping a module that no code uses. k3d's wharfie requires k8s.io/kubelet at
// v0.0.0, which doesn't exist. Without a real version in go.mod, go list -m all fails in every module that imports deck.
package pin

import _ "k8s.io/kubelet/pkg/types"
