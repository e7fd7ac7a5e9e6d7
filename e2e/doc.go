// Package e2e tests the built binary against real k3d clusters. Its tests need Docker and the build tag e2e.
package e2e
