// Package durability tests the promises of docs/guarantees.md on the jpmq binary.
//
// The broker has no hooks for it. A seccomp filter hands its writes and syncs to
// the test (seccomp_test.go), which keeps a model of what a disk would hold
// (disk_test.go), and can so kill it at a chosen call, cut its power, or fail a
// sync. The tests run on Linux.
//
// A cluster (nodes_test.go) also has a proxy between its nodes (network_test.go). A wrong
// clock or a broken rule comes from a build with patched files (variant_test.go).
// go test -artifacts keeps each node's log and the list of faults.
//
// JPMQ_LONG=1 makes them longer, and JPMQ_SEED changes the seed. A seed fixes the
// choice of faults, but not the timing of the processes.
package durability
