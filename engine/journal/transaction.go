package journal

import (
	"context"
	"database/sql"
)

// A transaction runs statements on one connection, and keeps the first error.
type transaction struct {
	conn *sql.Conn
	err  error
}

// exec returns how many rows the statement changed.
func (t *transaction) exec(query string, args ...any) int64 {
	if t.err != nil {
		return 0
	}
	result, err := t.conn.ExecContext(context.Background(), query, args...)
	var changed int64
	if err == nil {
		changed, err = result.RowsAffected()
	}
	t.err = err
	return changed
}

// each calls scan for each row of a query, and reports whether there was one.
func (t *transaction) each(scan func(*sql.Rows) error, query string, args ...any) (found bool) {
	if t.err != nil {
		return false
	}
	rows, err := t.conn.QueryContext(context.Background(), query, args...)
	if err != nil {
		t.err = err
		return false
	}
	defer rows.Close()
	for t.err == nil && rows.Next() {
		found = true
		t.err = scan(rows)
	}
	if t.err == nil {
		t.err = rows.Err()
	}
	return found
}

// into scans a row into targets.
func into(targets ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(targets...) }
}

func ignoreRow(*sql.Rows) error { return nil }

const (
	beginRead  = "BEGIN"
	beginWrite = "BEGIN IMMEDIATE"
)

func transact(conn *sql.Conn, begin string, work func(*transaction)) error {
	t := &transaction{conn: conn}
	t.exec(begin)
	if t.err != nil {
		return t.err
	}
	work(t)
	t.exec("COMMIT")
	if t.err != nil {
		_, _ = conn.ExecContext(context.Background(), "ROLLBACK") // SQLite may have done so already.
	}
	return t.err
}

// write makes all of work's changes, or none.
func (s *Store) write(work func(*transaction)) error {
	if err := s.open(); err != nil {
		return s.explain("open", err)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.explain("write to", transact(s.writer, beginWrite, work))
}

// read gives work a snapshot of the store, and holds up no writer.
func (s *Store) read(work func(*transaction)) error {
	if err := s.open(); err != nil {
		return s.explain("open", err)
	}
	conn, err := s.db.Conn(context.Background())
	if err != nil {
		return s.explain("read", err)
	}
	defer conn.Close()
	return s.explain("read", transact(conn, beginRead, work))
}
