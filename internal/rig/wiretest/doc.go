// Package wiretest runs a simulated master and its slaves on real interfaces,
// in a network namespace, with room for a bridge between them.
package wiretest
