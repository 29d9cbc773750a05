#!/usr/bin/env bash
# Installs, builds and lints the interop suite's non-Go clients, all under .tools/interop.
#
#   tools.sh install   fetch the pinned libraries, and build the drivers and examples
#   tools.sh lint      the same, then run the linters and type checkers, on the web console too
#   tools.sh artemis   fetch ActiveMQ Artemis
#
# A missing toolchain is named and its clients are left out. Under CI=true it is an error.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$PWD/.tools/interop
clients=interop/clients
examples=examples/clients
frameworks=examples/frameworks
shipped=${PROTON_EXAMPLES:-/usr/share/proton/examples}

# usable NAME NEEDS COMMAND... succeeds if COMMAND finds the toolchain of NAME.
usable() {
	local name=$1 needs=$2
	shift 2
	"$@" >/dev/null 2>&1 && return
	if [ "${CI:-}" = true ]; then
		echo "interop: $name needs $needs" >&2
		exit 1
	fi
	echo "interop: skipping $name, which needs $needs" >&2
	rm -rf "${tools:?}/$name"
	return 1
}

# once STAMP STEP FILE... runs STEP unless it has succeeded since it or the files last changed.
once() {
	local stamp=$tools/$1 step=$2 sum
	shift 2
	sum=$({ declare -f "$step"; cat /dev/null "$@"; } | cksum)
	[ "$(cat "$stamp" 2>/dev/null)" = "$sum" ] && return
	echo "interop: $step" >&2
	mkdir -p "$(dirname "$stamp")"
	rm -f "$stamp"
	"$step"
	echo "$sum" >"$stamp"
}

# maven CLIENT ARG... runs Maven on the pom.xml of a client.
maven() { mvn --batch-mode --quiet -Dstyle.color=never --file "$clients/$1/pom.xml" "${@:2}"; }

# Proton is compiled at install, and takes TLS and SCRAM from the libraries that it finds then.
has_python() { python3 -c 'import ensurepip, sys; assert sys.version_info >= (3, 10)' && command -v cc && pkg-config openssl libsasl2; }
has_node() { command -v node && command -v npm; }
has_java() { javac --release 17 --version && command -v mvn; }
has_c() { command -v cc && pkg-config libqpid-proton 'jansson >= 2.14'; }
has_shipped() { has_c && test -d "$shipped/c"; }

install_python() {
	python3 -m venv --clear "$tools/python"
	"$tools/python/bin/pip" install --quiet --no-cache-dir --requirement $clients/python/requirements.txt
}

install_rhea() {
	cp $clients/rhea/package{,-lock}.json "$tools/rhea"
	npm ci --prefix "$tools/rhea" --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null
}

install_java() {
	rm -rf "$tools/java/lib"
	maven java dependency:copy-dependencies -DoutputDirectory="$tools/java/lib"
}

build_java() {
	rm -rf "$tools/java/classes"
	javac --release 17 -encoding UTF-8 -Xlint:all -Werror -cp "$tools/java/lib/*" -d "$tools/java/classes" \
		$clients/java/*.java $examples/*/*.java
}

install_spring() {
	rm -rf "$tools/spring/lib"
	maven spring dependency:copy-dependencies -DoutputDirectory="$tools/spring/lib"
}

# Spring's classes carry annotations from libraries that it does not depend on, hence -classfile.
build_spring() {
	rm -rf "$tools/spring/classes"
	javac --release 17 -encoding UTF-8 -Xlint:all,-classfile -Werror -parameters -cp "$tools/spring/lib/*" -d "$tools/spring/classes" \
		-sourcepath $clients/java $clients/spring/*.java $frameworks/spring/*.java
}

install_camel() {
	rm -rf "$tools/camel/lib"
	maven camel dependency:copy-dependencies -DoutputDirectory="$tools/camel/lib"
}

build_camel() {
	rm -rf "$tools/camel/classes"
	javac --release 17 -encoding UTF-8 -Xlint:all,-classfile -Werror -cp "$tools/camel/lib/*" -d "$tools/camel/classes" $frameworks/camel/*.java
}

build_c() {
	local proton jansson
	read -ra proton <<<"$(pkg-config --cflags --libs libqpid-proton)"
	read -ra jansson <<<"$(pkg-config --cflags --libs jansson)"
	cc -O1 -Wall -Wextra -Werror -o "$tools/c/driver" $clients/c/*.c "${proton[@]}" "${jansson[@]}"
	cc -O1 -Wall -Wextra -Werror -o "$tools/c/orders" $examples/c/orders.c "${proton[@]}"
}

build_shipped() {
	local proton name
	read -ra proton <<<"$(pkg-config --cflags --libs libqpid-proton)"
	ln -sfn "$shipped/python" "$tools/shipped/python"
	for name in send receive send-abort send-ssl; do
		cc -o "$tools/shipped/$name" "$shipped/c/$name.c" "${proton[@]}"
	done
}

install_artemis() {
	local version=2.40.0
	maven java dependency:copy -Dartifact=org.apache.activemq:apache-artemis:$version:tar.gz:bin -DoutputDirectory="$tools"
	tar -xzf "$tools/apache-artemis-$version-bin.tar.gz" -C "$tools/artemis" --strip-components=1
	rm "$tools/apache-artemis-$version-bin.tar.gz"
}

install() {
	if usable python "Python 3.10 with venv, a C compiler, pkg-config and the headers of OpenSSL and Cyrus SASL" has_python; then
		once python/ready install_python $clients/python/requirements.txt
	fi
	if usable rhea "Node.js and npm" has_node; then
		once rhea/ready install_rhea $clients/rhea/package-lock.json
	fi
	if usable java "JDK 17 and Maven" has_java; then
		once java/fetched install_java $clients/java/pom.xml
		once java/ready build_java $clients/java/* $examples/*/*.java
	fi
	if usable spring "JDK 17 and Maven" has_java; then
		once spring/fetched install_spring $clients/spring/pom.xml
		once spring/ready build_spring $clients/spring/* $clients/java/* $frameworks/spring/*
	fi
	if usable camel "JDK 17 and Maven" has_java; then
		once camel/fetched install_camel $clients/camel/pom.xml
		once camel/ready build_camel $frameworks/camel/*
	fi
	if usable c "a C compiler, pkg-config and the headers of Qpid Proton and Jansson" has_c; then
		once c/ready build_c $clients/c/* $examples/c/orders.c
	fi
	if usable shipped "Proton C and its examples in $shipped (or in PROTON_EXAMPLES)" has_shipped; then
		once shipped/ready build_shipped "$shipped"/c/*.c
	fi
}

# Java and C are linted as they are built.
lint() {
	if [ -d "$tools/python" ]; then
		local ruff=(--quiet --no-cache --config "$clients/python/ruff.toml" "$clients/python" "$examples/python")
		"$tools/python/bin/ruff" check "${ruff[@]}"
		"$tools/python/bin/ruff" format --diff "${ruff[@]}"
		"$tools/python/bin/mypy" --strict --allow-untyped-calls --no-error-summary --cache-dir "$tools/python/mypy" \
			$clients/python $examples/python
	fi
	if [ -d "$tools/rhea" ]; then
		# Both tools look for packages above the files that they check.
		rm -rf "$tools/rhea/src"
		mkdir "$tools/rhea/src"
		cp $clients/rhea/*.js $examples/rhea/*.js "$tools/rhea/src"
		(
			cd "$tools/rhea/src"
			../node_modules/.bin/eslint .
			../node_modules/.bin/tsc --allowJs --checkJs --strict --noEmit --skipLibCheck --module node16 ./*.js
		)
		rm -rf "$tools/rhea/console"
		cp -R broker/internal/console "$tools/rhea/console"
		cp interop/console/testdata/*.js "$tools/rhea/console/assets/js"
		(
			cd "$tools/rhea/console"
			../node_modules/.bin/eslint .
			../node_modules/.bin/tsc
		)
	fi
}

case ${1:-} in
install) install ;;
lint)
	install
	lint
	;;
artemis) once artemis/ready install_artemis ;;
*)
	echo "usage: $0 install|lint|artemis" >&2
	exit 2
	;;
esac
