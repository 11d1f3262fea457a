// Package stores tests what engines make of stores that they find: damaged ones, and those of earlier versions. The
// tests run in simulated time, and so not in parallel.
package stores
