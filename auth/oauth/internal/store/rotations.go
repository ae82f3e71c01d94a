package store

import "time"

// MaxRotations is how many of a grant's replaced refresh tokens are remembered.
const MaxRotations = 200

// A Rotation is one replacement of a refresh token. The next token is derived
// from the replaced one and Salt, so only a holder of that one can work it out.
type Rotation struct{ Replaced, Salt []byte }

// Rotate puts the next refresh token in force, and remembers the one before.
func (tx Tx) Rotate(id string, next, salt []byte, expires time.Time) error {
	err := tx.exec(`INSERT INTO rotations (grant_id, replaced, salt, time) SELECT id, current, ?, ? FROM grants WHERE id = ?`, salt, tx.now, id)
	if err != nil {
		return err
	}
	err = tx.exec(`DELETE FROM rotations WHERE id IN (SELECT id FROM rotations WHERE grant_id = ? ORDER BY id DESC LIMIT -1 OFFSET ?)`, id, MaxRotations)
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE grants SET current = ?, refreshed = ?, expires = ? WHERE id = ?`, next, tx.now, expires.Unix(), id)
}

// Rotations returns a grant's rotations from a time on, oldest first.
func (tx Tx) Rotations(id string, since time.Time) (rotations []Rotation, err error) {
	rows, err := tx.sql.Query(`SELECT replaced, salt FROM rotations WHERE grant_id = ? AND time >= ? ORDER BY id`, id, since.Unix())
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r Rotation
		if err := rows.Scan(&r.Replaced, &r.Salt); err != nil {
			return nil, err
		}
		rotations = append(rotations, r)
	}
	return rotations, rows.Err()
}
