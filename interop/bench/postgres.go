//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

var postgreSQL = &contender{name: "PostgreSQL", install: installPostgreSQL, create: createPostgreSQL}

func installPostgreSQL(ctx context.Context, _ *turn) (string, error) {
	bin, err := peers.InstallPostgreSQL(ctx)
	if err != nil {
		return "", err
	}
	return peers.Output(ctx, filepath.Join(bin, "postgres"), "--version")
}

func createPostgreSQL(ctx context.Context, t *turn) (peers.Launch, error) {
	bin, err := peers.InstallPostgreSQL(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(t.work, 0o711); err != nil { // it may run as another user
		return nil, err
	}
	return peers.CreatePostgreSQL(ctx, t.site, bin, "shared_buffers=1GB", "max_wal_size=4GB", "random_page_cost=1.1", "jit=off")
}

// A database is PostgreSQL as a jobStore. pgx prepares each statement once for a connection.
type database struct {
	*rig
	sender  *pgx.Conn
	indexes int
}

// withDatabase runs a scenario on a new cluster, and returns its first error.
func (t *turn) withDatabase(ctx context.Context, scenario func(*database)) error {
	t.stop()
	if err := t.up(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, scenarioTimeout)
	defer stop()
	db := &database{rig: t.newRig(ctx)}
	defer db.cancel(nil)
	db.sender = db.open()
	db.exec("CREATE TABLE jobs (id bigint, due bigint, x float8, y float8, pay float8)")
	scenario(db)
	return context.Cause(db.ctx)
}

// open tries for a while, since the server listens before it is ready.
func (db *database) open() *pgx.Conn {
	for start := time.Now(); db.ok(nil); db.pause(50 * time.Millisecond) {
		conn, err := pgx.Connect(db.ctx, "postgres://bench@"+db.site.Address()+"/postgres?sslmode=disable")
		if err == nil {
			context.AfterFunc(db.ctx, func() { conn.PgConn().Conn().Close() })
			return conn
		}
		if time.Since(start) > time.Minute {
			db.ok(err)
		}
	}
	return nil
}

func (db *database) exec(sql string, args ...any) {
	if db.ok(nil) {
		_, err := db.sender.Exec(db.ctx, sql, args...)
		db.ok(err)
	}
}

func (db *database) add(jobs []job) {
	var ids, dues []int64
	var xs, ys, pays []float64
	for _, j := range jobs {
		ids, dues = append(ids, j.id), append(dues, j.due)
		xs, ys, pays = append(xs, j.x), append(ys, j.y), append(pays, j.pay)
	}
	db.exec("INSERT INTO jobs SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::float8[], $4::float8[], $5::float8[])", ids, dues, xs, ys, pays)
}

// prepare leaves the table with this query's indexes alone, so that it pays for no other.
func (db *database) prepare(q *query) {
	for i := range db.indexes {
		db.exec(fmt.Sprintf("DROP INDEX jobs_%d", i))
	}
	for i, index := range q.indexes {
		db.exec(fmt.Sprintf("CREATE INDEX jobs_%d ON jobs %s", i, index))
	}
	db.indexes = len(q.indexes)
	db.exec("VACUUM ANALYZE jobs")
	db.exec("CHECKPOINT")
}

func (db *database) connect() dequeuer {
	conn := db.open()
	return func(q *query, courier job) (id int64) {
		sql := "DELETE FROM jobs WHERE ctid = (SELECT ctid FROM jobs " + q.sql + " LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id"
		db.ok(conn.QueryRow(db.ctx, sql, q.constants(courier)...).Scan(&id))
		return id
	}
}
