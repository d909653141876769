// Package clusterapi tests the Cluster API Secrets with Cluster API's own code. It is a module
// of its own, so that the provider does not depend on that code.
package clusterapi
