// Package simulator runs random buses, with random work, through random faults, and has package audit judge what their
// applications saw. All of it is tests. docs/testing.md says how to run many seeds, or repeat one.
package simulator
