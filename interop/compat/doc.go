// Package compat holds the working tree to what the last release promised.
//
// The test runs the jpmq binary and lists what a script can depend on: commands, flags,
// variables, routes, JSON fields and metrics. It fails for each line of
// testdata/release.txt that the list lacks. api.sh does the same for the exported Go
// API, with apidiff and the export data in testdata/api. Additions pass both.
//
// "make compat" runs the two checks. At a release, "make compat-record" makes the
// working tree the new baseline.
package compat
