//go:build linux

package peers

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

// InstallPostgreSQL finds Debian's PostgreSQL, or else fetches conda-forge's, and returns
// the folder of its programs.
func InstallPostgreSQL(ctx context.Context) (bin string, err error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 { // the pattern is sound
		return filepath.Dir(found[len(found)-1]), nil
	}
	home, err := filepath.Abs(".tools/bench/postgresql")
	if err != nil {
		return "", err
	}
	bin = filepath.Join(home, "bin")
	if _, missing := os.Stat(filepath.Join(bin, "initdb")); missing != nil {
		_, err = Output(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", home, "--override-channels", "--channel", "conda-forge", "postgresql=15")
	}
	return bin, err
}

// nobody is the user that PostgreSQL runs as in place of root, which it refuses.
const nobody = 65534

// CreatePostgreSQL makes a cluster that trusts the user bench over loopback. Settings are
// NAME=VALUE. For root, the folders above the site's must let others through.
func CreatePostgreSQL(ctx context.Context, s Site, bin string, settings ...string) (Launch, error) {
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(s.Dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	command := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		cmd := Command(ctx, filepath.Join(bin, program), append([]string{"-D", filepath.Join(s.Dir, "data")}, args...)...)
		cmd.Dir, cmd.SysProcAttr.Credential = s.Dir, user
		return cmd
	}
	if _, err := Finish(command(ctx, "initdb", "--username", "bench", "--auth", "trust", "--no-locale", "--no-sync")); err != nil {
		return nil, err
	}
	args := []string{"-h", Loopback, "-p", strconv.Itoa(s.Port), "-k", ""}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	return func() (*Process, error) {
		return start(s.LogFile(), command(context.Background(), "postgres", args...))
	}, nil
}
