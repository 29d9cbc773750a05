#!/usr/bin/env bash
# Compares the exported Go API with that of the last release.
#
#   api.sh APIDIFF check    fail on an incompatible change
#   api.sh APIDIFF record   take the working tree's API as the release's
set -euo pipefail
cd "$(dirname "$0")/../.."

apidiff=${1:-}
baseline=interop/compat/testdata/api
module=$(go list -m)

# apidiff exits with 0 whatever it finds.
check() {
	local files file package changes status=0
	files=$(find $baseline -name '*.export' | sort)
	for file in $files; do
		package=${file#"$baseline"/}
		package=$module/${package%.export}
		changes=$("$apidiff" -incompatible "$file" "$package")
		if [ -n "$changes" ]; then
			printf '%s breaks programs written for the last release:\n%s\n' "$package" "$changes" >&2
			status=1
		fi
	done
	return $status
}

record() {
	local packages package file
	packages=$(go list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -vE '/(internal|interop|packaging)(/|$)')
	rm -rf $baseline
	for package in $packages; do
		file=$baseline/${package#"$module"/}.export
		mkdir -p "$(dirname "$file")"
		GOFLAGS=-trimpath "$apidiff" -w "$file" "$package"
	done
}

case ${2:-} in
check | record) "$2" ;;
*)
	echo "usage: $0 APIDIFF check|record" >&2
	exit 2
	;;
esac
